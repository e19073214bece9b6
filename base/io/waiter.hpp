#pragma once

#include <coroutine>

namespace weir::io {

// A place in a circular list, given up on destruction. A list's head is a Link too.
class Link {
 public:
  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() { unlink(); }

  bool alone() const { return next_ == this; }
  Link* next() const { return next_; }

  void unlink() {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    previous_ = next_ = this;
  }
  void push_back(Link& link) {
    link.unlink();
    link.previous_ = previous_;
    link.next_ = this;
    previous_->next_ = &link;
    previous_ = &link;
  }
  void take_all(Link& from) {
    while (!from.alone()) push_back(*from.next_);
  }

 private:
  Link* previous_ = this;
  Link* next_ = this;
};

// A coroutine waiting in a list. It lives in that coroutine's frame, so cancelling removes it.
class [[nodiscard]] Waiter : public Link {
 public:
  // Without a list there is nothing to wait for.
  explicit Waiter(Link* list) : list_(list) {}

  bool await_ready() const { return list_ == nullptr; }
  void await_suspend(std::coroutine_handle<> handle) {
    handle_ = handle;
    list_->push_back(*this);
  }
  void await_resume() const {}

  void resume() {
    unlink();
    handle_.resume();
  }

 private:
  Link* list_;
  std::coroutine_handle<> handle_;
};

}  // namespace weir::io
