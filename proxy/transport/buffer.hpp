#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/fd.hpp"

namespace weir::proxy {

// One thread's stock of buffers and pipes. They are lent only while bytes move, so that an idle
// connection holds none.
class BufferPool {
 public:
  std::size_t spare_buffers() const { return blocks_.size() + small_blocks_.size(); }
  // More is lent than one client may hold.
  bool is_crowded() const;

  // Called for each buffer that is lent while that is so.
  std::function<void()> on_crowding;

 private:
  friend class Buffer;
  friend class Pipe;
  struct PipeEnds {
    Fd read;
    Fd write;
  };

  using Blocks = std::vector<std::unique_ptr<char[]>>;

  Blocks* spares_of(std::size_t capacity);

  Blocks blocks_;
  Blocks small_blocks_;
  std::vector<PipeEnds> pipes_;
  std::size_t pipes_lent_ = 0;
  std::size_t bytes_lent_ = 0;
};

// A queue of bytes that has memory only while it is not empty.
class Buffer {
 public:
  explicit Buffer(BufferPool& buffers) : buffers_(buffers) {}
  Buffer(const Buffer&) = delete;
  ~Buffer() { give_back(); }

  std::string_view bytes() const { return {block_.get() + begin_, end_ - begin_}; }
  bool empty() const { return begin_ == end_; }
  std::size_t size() const { return end_ - begin_; }
  // How much of its memory it has written to.
  std::size_t footprint() const { return std::max(end_, former_end_); }
  BufferPool& buffers() const { return buffers_; }

  // Room for `count` more bytes. Follow it with commit(), even of nothing.
  std::span<char> prepare(std::size_t count);
  void commit(std::size_t count);
  void append(std::string_view more);
  void consume(std::size_t count);

 private:
  void give_back();

  BufferPool& buffers_;
  std::unique_ptr<char[]> block_;
  std::size_t capacity_ = 0;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::size_t former_end_ = 0;
};

// A borrowed pipe for splice(2). False if none can be had.
class Pipe {
 public:
  explicit Pipe(BufferPool& buffers);
  Pipe(const Pipe&) = delete;
  ~Pipe();

  explicit operator bool() const { return static_cast<bool>(ends_.read); }
  bool empty() const { return held_ == 0; }

  // Both return what splice(2) does.
  long fill_from(int socket, std::size_t most);
  long drain_to(int socket);

 private:
  BufferPool& buffers_;
  BufferPool::PipeEnds ends_;
  std::size_t held_ = 0;
};

}  // namespace weir::proxy
