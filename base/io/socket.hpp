#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "base/fd.hpp"
#include "base/io/loop.hpp"

namespace weir::io {

// The outcome of one attempt to move bytes.
struct Transfer {
  enum class Status { moved, would_block, ended, failed };

  Status status = Status::moved;
  std::size_t size = 0;
  int error = 0;  // errno, when failed

  // From the return value of read(2), write(2) or the like, and errno.
  static Transfer of(long returned);

  bool moved() const { return status == Status::moved; }
  bool would_block() const { return status == Status::would_block; }
  bool ended() const { return status == Status::ended; }
  bool failed() const { return status == Status::failed; }
};

// A non-blocking descriptor on a loop: a socket, a pipe, a pidfd. Try the system call; if it would
// block, await readable() or writable() and try again. A wait ends at once if the descriptor is
// ready already, and may end without cause.
class Socket {
 public:
  Socket();
  Socket(Loop& loop, Fd fd);
  // For a descriptor that a library owns. Destroy the Socket before the library closes it.
  static Socket borrow(Loop& loop, int fd);
  Socket(Socket&& other) noexcept;
  Socket& operator=(Socket&& other) noexcept;
  ~Socket();

  explicit operator bool() const { return state_ != nullptr; }
  int fd() const;
  Loop& loop() const;

  Waiter readable();
  Waiter writable();

  // For stream sockets. After a short read, receive() spares the system call until readable() ends.
  Transfer receive(std::span<char> into);
  Transfer send(std::string_view bytes);

  // Says that a read of the caller's own would have blocked, which spares readable() a system call.
  void ran_dry();

  // Watches a socket on which nothing is expected. stirred() is true once anything has come, be it
  // bytes, the end or an error.
  void watch();
  bool stirred() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace weir::io
