#pragma once

#include <optional>
#include <type_traits>

#include "base/io/loop.hpp"
#include "base/io/task.hpp"

namespace weir::io {

// One moving deadline, for a connection or a stream:
//
//   deadline.set(limit);
//   const std::optional<Head> head = co_await deadline.run(read_head());
//
// If it passes first, the task is cancelled and the result is empty (false, for a Task<void>).
// It serves one run() at a time.
class Deadline {
 public:
  explicit Deadline(Loop& loop) : timer_(loop, [this] { expire(); }) {}

  void set(Duration from_now) {
    passed_ = false;
    timer_.set(from_now);
  }
  void clear() {
    passed_ = false;
    timer_.cancel();
  }

  template <class T>
  class [[nodiscard]] Run {
   public:
    Run(Deadline& deadline, Task<T> task) : deadline_(deadline), task_(std::move(task)), awaiter_(task_) {}
    ~Run() { deadline_.waiting_ = {}; }

    bool await_ready() { return awaiter_.await_ready(); }
    void await_suspend(std::coroutine_handle<> caller) {
      deadline_.waiting_ = caller;
      if (deadline_.passed_) deadline_.set(Duration::zero());
      awaiter_.await_suspend(caller);
    }
    auto await_resume() {
      if constexpr (std::is_void_v<T>) {
        if (task_.done()) awaiter_.await_resume();
        return task_.done();
      } else {
        return task_.done() ? std::optional<T>(awaiter_.await_resume()) : std::optional<T>();
      }
    }

   private:
    Deadline& deadline_;
    Task<T> task_;
    typename Task<T>::Awaiter awaiter_;
  };

  template <class T>
  Run<T> run(Task<T> task) {
    return Run<T>(*this, std::move(task));
  }

 private:
  void expire() {
    passed_ = true;
    if (waiting_) std::exchange(waiting_, {}).resume();
  }

  Timer timer_;
  std::coroutine_handle<> waiting_;
  bool passed_ = false;
};

inline Task<> sleep_for(Loop& loop, Duration duration) {
  Signal over(loop);
  Timer timer(loop, [&over] { over.notify(); });
  timer.set(duration);
  co_await over.wait();
}

}  // namespace weir::io
