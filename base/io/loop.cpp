#include "base/io/loop.hpp"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>

#include "base/io/reactor.hpp"

namespace weir::io {

Loop::Loop() : reactor_(std::make_unique<Reactor>()) {}
Loop::~Loop() = default;

void Loop::run() {
  const auto keep_running = boost::asio::make_work_guard(reactor_->context);
  resume_ready();
  reactor_->context.run();
  reactor_->context.restart();
}

void Loop::stop() {
  reactor_->context.stop();
}

void Loop::post(std::function<void()> work) {
  boost::asio::post(reactor_->context, [this, work = std::move(work)] {
    work();
    resume_ready();
  });
}

Waiter Loop::end_of_turn() {
  if (!std::exchange(turn_posted_, true)) {
    post([this] {
      turn_posted_ = false;
      wake(at_end_of_turn_);
    });
  }
  return Waiter(&at_end_of_turn_);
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
  clock_armed_for_ = Instant::max();
  arm_clock();
}

void Loop::arm_clock() {
  if (timers_.empty() || timers_.front()->sorted_at_ >= clock_armed_for_) return;
  clock_armed_for_ = timers_.front()->sorted_at_;
  reactor_->clock.expires_at(clock_armed_for_);
  reactor_->clock.async_wait([this](const boost::system::error_code& cancelled) {
    if (!cancelled) expire_timers();
  });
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
  loop_.arm_clock();
}

void Timer::cancel() {
  if (is_set()) loop_.remove_timer(*this);
}

}  // namespace weir::io
