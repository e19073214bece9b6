#include <array>
#include <new>

#include "base/io/task.hpp"

namespace weir::io::detail {
namespace {

// A request passes through some twenty frames, and a turn of the loop through dozens of requests,
// which is more than malloc keeps at hand.
class SpareFrames {
 public:
  static constexpr std::size_t kStep = 16;
  static constexpr std::size_t kSizes = 128;
#ifdef __SANITIZE_ADDRESS__
  static constexpr std::size_t kMostBytes = 0;  // reuse would hide a use after free
#else
  static constexpr std::size_t kMostBytes = std::size_t{512} * 1024;
#endif

  ~SpareFrames() {
    bytes_ = kMostBytes;  // a frame that is freed later is not kept
    for (auto*& list : lists_) {
      while (list != nullptr) ::operator delete(std::exchange(list, list->next));
    }
  }

  void* take(std::size_t size) {
    const auto kind = kind_of(size);
    if (kind >= kSizes || lists_[kind] == nullptr) return ::operator new(size_of(kind));
    bytes_ -= size_of(kind);
    return std::exchange(lists_[kind], lists_[kind]->next);
  }

  void keep(void* frame, std::size_t size) {
    const auto kind = kind_of(size);
    if (kind >= kSizes || bytes_ + size_of(kind) > kMostBytes) return ::operator delete(frame);
    bytes_ += size_of(kind);
    lists_[kind] = new (frame) Spare{lists_[kind]};
  }

 private:
  struct Spare {
    Spare* next;
  };
  // The sizes are those that malloc would give anyway.
  static constexpr std::size_t kind_of(std::size_t size) { return (size + kStep / 2 - 1) / kStep; }
  static constexpr std::size_t size_of(std::size_t kind) { return kind * kStep + kStep / 2; }

  std::array<Spare*, kSizes> lists_{};
  std::size_t bytes_ = 0;
};

thread_local SpareFrames spare_frames;

}  // namespace

void* PromiseBase::operator new(std::size_t size) {
  return spare_frames.take(size);
}

void PromiseBase::operator delete(void* frame, std::size_t size) {
  spare_frames.keep(frame, size);
}

}  // namespace weir::io::detail
