#include "base/io/loop.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <mutex>

#include "base/io/ready_set.hpp"
#include "base/result.hpp"

namespace weir::io {

struct Loop::Reactor {
  Reactor() {
    if (!wakeup) throw Failure(errno_error("cannot make an event loop").message);
    ready_set.watch(wakeup.get(), woken, Watch::edges);
  }
  // Each write is an edge, so the counter need never be read.
  void interrupt() const { ::eventfd_write(wakeup.get(), 1); }

  ReadySet ready_set;
  Fd wakeup{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  Readiness woken;
  std::atomic<bool> stopping = false;
  std::mutex mutex;  // for `posted`
  std::vector<std::function<void()>> posted;
};

Loop::Loop() : reactor_(std::make_unique<Reactor>()) {}

Loop::~Loop() {
  const std::lock_guard lock(reactor_->mutex);  // a stop() on another thread has ended
}

ReadySet& Loop::ready_set() {
  return reactor_->ready_set;
}

void Loop::run() {
  resume_ready();
  while (!reactor_->stopping.exchange(false)) {
    reactor_->ready_set.collect(ready_, milliseconds_to_wait());
    resume_ready();
    run_posted();
    expire_timers();
    wake(at_end_of_turn_);
    resume_ready();
  }
}

int Loop::milliseconds_to_wait() const {
  if (!at_end_of_turn_.alone()) return 0;
  if (timers_.empty()) return -1;
  const auto now = Clock::now();
  const auto left = std::min(std::max(timers_.front()->sorted_at_, now) - now,
                             Clock::duration(std::chrono::milliseconds(INT_MAX)));
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count());
}

void Loop::stop() {
  const std::lock_guard lock(reactor_->mutex);
  reactor_->stopping = true;
  reactor_->interrupt();
}

void Loop::post(std::function<void()> work) {
  const std::lock_guard lock(reactor_->mutex);
  reactor_->posted.push_back(std::move(work));
  reactor_->interrupt();
}

void Loop::run_posted() {
  std::unique_lock lock(reactor_->mutex);
  const auto posted = std::exchange(reactor_->posted, {});
  lock.unlock();
  for (const auto& work : posted) {
    work();
    resume_ready();
  }
}

void Loop::resume_ready() {
  while (!ready_.alone()) static_cast<Waiter*>(ready_.next())->resume();
}

void Loop::expire_timers() {
  const auto now = Clock::now();
  while (!timers_.empty() && timers_.front()->sorted_at_ <= now) {
    Timer& timer = *timers_.front();
    if (timer.when_ > now) {
      timer.sorted_at_ = timer.when_;
      reorder_timer(0);
      continue;
    }
    remove_timer(timer);
    const auto callback = timer.callback_;
    callback();
    resume_ready();
  }
}

void Loop::reorder_timer(std::size_t slot) {
  const auto earlier = [&](std::size_t a, std::size_t b) {
    return a < timers_.size() && timers_[a]->sorted_at_ < timers_[b]->sorted_at_;
  };
  const auto move_to = [&](std::size_t other) {
    std::swap(timers_[slot], timers_[other]);
    timers_[slot]->slot_ = slot;
    slot = other;
  };
  while (slot > 0 && earlier(slot, (slot - 1) / 2)) move_to((slot - 1) / 2);
  for (;;) {
    const auto left = 2 * slot + 1;
    const auto child = earlier(left + 1, left) ? left + 1 : left;
    if (!earlier(child, slot)) break;
    move_to(child);
  }
  timers_[slot]->slot_ = slot;
}

void Loop::remove_timer(Timer& timer) {
  const auto slot = std::exchange(timer.slot_, Timer::kUnset);
  timers_[slot] = timers_.back();
  timers_.pop_back();
  if (slot < timers_.size()) reorder_timer(slot);
}

void Timer::set(Instant when) {
  when_ = when;
  if (is_set() && when >= sorted_at_) return;
  if (!is_set()) {
    slot_ = loop_.timers_.size();
    loop_.timers_.push_back(this);
  }
  sorted_at_ = when;
  loop_.reorder_timer(slot_);
}

void Timer::cancel() {
  if (is_set()) loop_.remove_timer(*this);
}

}  // namespace weir::io
