#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "base/clock.hpp"
#include "base/io/waiter.hpp"

namespace weir::io {

class Timer;
class ReadySet;

// One thread's event loop. Only post() and stop() may be called from another thread.
// It must outlive its sockets, timers and tasks.
class Loop {
 public:
  Loop();
  Loop(const Loop&) = delete;
  ~Loop();

  // Returns after stop(), and may then be called again.
  void run();
  void stop();

  // Calls `work` on the loop's thread, outside any coroutine, after the events of this turn.
  void post(std::function<void()> work);

  // Waits until the events of this turn have been handled: lets others run, or gathers their work.
  Waiter end_of_turn() { return Waiter(&at_end_of_turn_); }
  // Lets the coroutines that are ready now go first, if there are any.
  Waiter yield() { return Waiter(ready_.alone() ? nullptr : &ready_); }

  // Resumes the list's waiters once the running coroutine has given way.
  void wake(Link& waiters) { ready_.take_all(waiters); }

 private:
  friend class Socket;
  friend class Timer;

  struct Reactor;

  ReadySet& ready_set();
  int milliseconds_to_wait() const;
  void run_posted();
  void resume_ready();
  void expire_timers();
  void reorder_timer(std::size_t slot);
  void remove_timer(Timer& timer);

  Link ready_;
  Link at_end_of_turn_;
  std::vector<Timer*> timers_;  // a binary heap
  std::unique_ptr<Reactor> reactor_;
};

// Calls back at a set time, outside any coroutine. The callback may destroy the timer.
// Moving the time later costs one store, so a busy connection can do that at every read.
class Timer {
 public:
  Timer(Loop& loop, std::function<void()> callback) : loop_(loop), callback_(std::move(callback)) {}
  Timer(const Timer&) = delete;
  ~Timer() { cancel(); }

  void set(Instant when);
  void set(Duration from_now) { set(Clock::now() + from_now); }
  void cancel();
  bool is_set() const { return slot_ != kUnset; }

 private:
  friend class Loop;
  static constexpr std::size_t kUnset = static_cast<std::size_t>(-1);

  Loop& loop_;
  std::function<void()> callback_;
  Instant when_;
  Instant sorted_at_;  // its key in the heap: never later than when_
  std::size_t slot_ = kUnset;
};

// Lets coroutines wait for a change that another makes. It remembers nothing: wait in a loop that
// checks the condition.
class Signal {
 public:
  explicit Signal(Loop& loop) : loop_(loop) {}

  Waiter wait() { return Waiter(&waiters_); }
  void notify() { loop_.wake(waiters_); }

 private:
  Loop& loop_;
  Link waiters_;
};

}  // namespace weir::io
