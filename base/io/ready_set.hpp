#pragma once

// Private to base/io.

#include <cstdint>
#include <vector>

#include "base/fd.hpp"
#include "base/io/waiter.hpp"

namespace weir::io {

// `edges` tells of each change, and `edges_and_room` of room to write too. `level` tells for as long as
// there is something to read, which spares a reader who takes one piece a turn from asking again.
enum class Watch : std::uint8_t { none, edges, edges_and_room, level };

// What the loop knows of one descriptor.
struct Readiness {
  Link readers;
  Link writers;
  Watch watch = Watch::none;
  // False only while it is certain that an event will tell of the next thing to read.
  bool maybe_readable = true;
  // The end, an error or urgent data has come. Behind these, a short read proves nothing.
  bool irregular = false;
};

// A loop's descriptors, in one edge-triggered epoll set. Asio's waits cost a system call each;
// docs/internals/architecture.md has the figures.
class ReadySet {
 public:
  ReadySet();

  // Has an event sent for `fd` if it is ready now, and as `how` says from then on.
  void watch(int fd, Readiness& readiness, Watch how);
  void forget(int fd, bool stays_open);
  // Waits as epoll_wait(2) does, and moves those who wait for what has happened to `ready`.
  void collect(Link& ready, int milliseconds);

 private:
  Fd epoll_;
  std::vector<Readiness*> by_fd_;
};

}  // namespace weir::io
