#include "proxy/transport/buffer.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "proxy/limits.hpp"

namespace weir::proxy {
namespace {

// One full read, with room for a head or chunk framing beside it.
constexpr std::size_t kBlockBytes = limits::kReadBytes + 16 * limits::kKiB;
// A head or a short message, of which every connection of a turn may have one waiting.
constexpr std::size_t kSmallBlockBytes = 4 * limits::kKiB;

}  // namespace

bool BufferPool::is_crowded() const {
  return bytes_lent_ > limits::kClientBacklogBytes;
}

BufferPool::Blocks* BufferPool::spares_of(std::size_t capacity) {
  return capacity == kBlockBytes ? &blocks_ : capacity == kSmallBlockBytes ? &small_blocks_ : nullptr;
}

std::span<char> Buffer::prepare(std::size_t count) {
  if (end_ + count > capacity_) {
    const auto kept = bytes();
    if (kept.size() + count <= capacity_) {
      former_end_ = footprint();
      std::memmove(block_.get(), kept.data(), kept.size());
    } else {
      const auto needed = kept.size() + count;
      const auto capacity =
          needed <= kSmallBlockBytes ? kSmallBlockBytes : std::max({kBlockBytes, needed, 2 * capacity_});
      std::unique_ptr<char[]> block;
      if (auto* spares = buffers_.spares_of(capacity); spares != nullptr && !spares->empty()) {
        block = std::move(spares->back());
        spares->pop_back();
      } else {
        block = std::make_unique_for_overwrite<char[]>(capacity);
      }
      kept.copy(block.get(), kept.size());
      give_back();
      block_ = std::move(block);
      capacity_ = capacity;
      buffers_.bytes_lent_ += capacity;
      if (buffers_.is_crowded() && buffers_.on_crowding) buffers_.on_crowding();
    }
    begin_ = 0;
    end_ = kept.size();
  }
  return {block_.get() + end_, count};
}

void Buffer::commit(std::size_t count) {
  end_ += count;
  if (empty()) give_back();
}

void Buffer::append(std::string_view more) {
  if (more.empty()) return;
  std::memcpy(prepare(more.size()).data(), more.data(), more.size());
  end_ += more.size();
}

void Buffer::consume(std::size_t count) {
  begin_ += count;
  if (empty()) give_back();
}

void Buffer::give_back() {
  if (auto* spares = buffers_.spares_of(capacity_);
      spares != nullptr && spares->size() < limits::kSpareBuffers)
    spares->push_back(std::move(block_));
  block_.reset();
  buffers_.bytes_lent_ -= capacity_;
  capacity_ = begin_ = end_ = former_end_ = 0;
}

Pipe::Pipe(BufferPool& buffers) : buffers_(buffers) {
  std::array<int, 2> made{};
  if (!buffers.pipes_.empty()) {
    ends_ = std::move(buffers.pipes_.back());
    buffers.pipes_.pop_back();
  } else if (buffers.pipes_lent_ < limits::kPipes && ::pipe2(made.data(), O_NONBLOCK | O_CLOEXEC) == 0) {
    ends_ = {Fd(made[0]), Fd(made[1])};
    // Past the user's quota the pipe stays small, and still works.
    ::fcntl(made[0], F_SETPIPE_SZ, static_cast<int>(limits::kPipeBytes));
  }
  if (*this) ++buffers.pipes_lent_;
}

Pipe::~Pipe() {
  if (!*this) return;
  --buffers_.pipes_lent_;
  // Bytes left behind by a cut transfer must never reach another connection.
  if (empty()) buffers_.pipes_.push_back(std::move(ends_));
}

long Pipe::fill_from(int socket, std::size_t most) {
  const auto count = ::splice(socket, nullptr, ends_.write.get(), nullptr, most, SPLICE_F_NONBLOCK);
  if (count > 0) held_ += static_cast<std::size_t>(count);
  return count;
}

long Pipe::drain_to(int socket) {
  const auto count = ::splice(ends_.read.get(), nullptr, socket, nullptr, held_, SPLICE_F_NONBLOCK);
  if (count > 0) held_ -= static_cast<std::size_t>(count);
  return count;
}

}  // namespace weir::proxy
