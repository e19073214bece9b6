#include "base/io/socket.hpp"

#include <sys/socket.h>

#include <cerrno>

#include "base/io/ready_set.hpp"

namespace weir::io {

Transfer Transfer::of(long returned) {
  if (returned > 0) return {Status::moved, static_cast<std::size_t>(returned)};
  if (returned == 0) return {Status::ended};
  if (errno == EAGAIN || errno == EINTR) return {Status::would_block};
  return {Status::failed, 0, errno};
}

struct Socket::State : Readiness {
  State(Loop& owner, int number) : fd(number), loop(owner) {}
  State(const State&) = delete;
  ~State() {
    if (registered) loop.ready_set().forget(fd, !owned);
    if (owned) ::close(fd);
  }

  bool owned = true;
  int fd;
  Loop& loop;
};

Socket::Socket() = default;
Socket::Socket(Loop& loop, Fd fd) : state_(std::make_unique<State>(loop, fd.release())) {}
Socket::Socket(Socket&&) noexcept = default;
Socket& Socket::operator=(Socket&&) noexcept = default;
Socket::~Socket() = default;

Socket Socket::borrow(Loop& loop, int fd) {
  Socket socket(loop, Fd(fd));
  socket.state_->owned = false;
  return socket;
}

int Socket::fd() const {
  return state_->fd;
}

Loop& Socket::loop() const {
  return state_->loop;
}

Waiter Socket::readable() {
  watch();
  return Waiter(&state_->readers);
}

Waiter Socket::writable() {
  state_->watches_writing = true;
  state_->loop.ready_set().watch(state_->fd, *state_);
  return Waiter(&state_->writers);
}

Transfer Socket::receive(std::span<char> into) {
  if (!state_->maybe_readable) return {Transfer::Status::would_block};
  const auto result = Transfer::of(::recv(state_->fd, into.data(), into.size(), MSG_DONTWAIT));
  if (result.would_block() || (result.moved() && result.size < into.size() && !state_->irregular)) ran_dry();
  return result;
}

Transfer Socket::send(std::string_view bytes) {
  return Transfer::of(::send(state_->fd, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL));
}

void Socket::ran_dry() {
  state_->maybe_readable = false;
}

void Socket::watch() {
  if (state_->maybe_readable || !state_->registered) state_->loop.ready_set().watch(state_->fd, *state_);
  ran_dry();
}

bool Socket::stirred() const {
  return state_->maybe_readable;
}

}  // namespace weir::io
