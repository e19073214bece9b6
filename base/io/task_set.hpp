#pragma once

#include <cstddef>

#include "base/io/task.hpp"
#include "base/io/waiter.hpp"

namespace weir::io {

// Owns tasks that run by themselves, such as one for each connection. A finished task is freed at
// once; destroying the set cancels the rest. An exception that leaves a task is a bug: it is
// reported on stderr and ends that task alone.
class TaskSet {
 public:
  TaskSet() = default;
  TaskSet(const TaskSet&) = delete;
  ~TaskSet() { clear(); }

  // Runs the task up to its first wait.
  void add(Task<> task);
  void clear();
  std::size_t size() const { return size_; }

 private:
  struct Member;
  static Member own(TaskSet& set, Task<> task);

  Link members_;
  std::size_t size_ = 0;
};

}  // namespace weir::io
