#pragma once

#include "audit/log.hpp"
#include "base/io/loop.hpp"
#include "base/io/task.hpp"

namespace weir::audit {

// How long a record that gates no traffic may wait for company, and how much of it may gather.
constexpr Duration kMaxNoteDelay{5};
constexpr std::size_t kMaxNotedBytes = 64 * 1024;

// One loop's way into the log: all the records of a turn go out in one write.
class Journal {
 public:
  class [[nodiscard]] Commit : public io::Waiter {
   public:
    using Waiter::Waiter;
    bool await_resume() const { return written_; }

   private:
    friend class Journal;
    bool written_ = false;
  };

  Journal(io::Loop& loop, Log& log);
  Journal(const Journal&) = delete;
  // Writes what is left. Destroy the tasks that use the journal first.
  ~Journal();

  Log& log() const { return log_; }
  io::Loop& loop() const { return loop_; }

  // `co_await journal.commit(record)` is true once the kernel has the record. On false, refuse the
  // traffic. Give the record a name first (see io::Task).
  Commit commit(const Record& record);

  // For a record that no traffic waits for. May be called from a destructor.
  void note(const Record& record);

  // Writes now. True if the kernel has all that was noted or committed since the last write.
  bool flush();

 private:
  io::Task<> write_each_turn();
  void request_write();

  io::Loop& loop_;
  Log& log_;
  Batch batch_;
  io::Link commits_;
  bool write_requested_ = false;
  io::Signal requests_;
  io::Timer note_timer_;
  io::Task<> writer_;
};

}  // namespace weir::audit
