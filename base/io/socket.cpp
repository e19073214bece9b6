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
    if (watch != Watch::none) loop.ready_set().forget(fd, !owned);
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
  const bool is_watched = state_->watch != Watch::none;
  const bool has_left_some = is_watched && state_->maybe_readable && !state_->irregular;
  if (has_left_some && state_->watch != Watch::level && state_->writers.alone())
    state_->loop.ready_set().watch(state_->fd, *state_, Watch::level);
  watch();
  return Waiter(&state_->readers);
}

Waiter Socket::writable() {
  state_->loop.ready_set().watch(state_->fd, *state_, Watch::edges_and_room);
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
  const auto now = state_->watch;
  if (now == Watch::none || (state_->maybe_readable && now != Watch::level))
    state_->loop.ready_set().watch(state_->fd, *state_, now == Watch::none ? Watch::edges : now);
  ran_dry();
}

bool Socket::stirred() const {
  return state_->maybe_readable || state_->irregular;
}

}  // namespace weir::io
