#include "base/io/socket.hpp"

#include <sys/socket.h>

#include <array>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <cerrno>

#include "base/io/reactor.hpp"

namespace weir::io {

Transfer Transfer::of(long returned) {
  if (returned > 0) return {Status::moved, static_cast<std::size_t>(returned)};
  if (returned == 0) return {Status::ended};
  if (errno == EAGAIN || errno == EINTR) return {Status::would_block};
  return {Status::failed, 0, errno};
}

// Shared with Asio's pending waits, which outlast a cancelled waiter and even the Socket.
struct Socket::State {
  using Descriptor = boost::asio::posix::basic_stream_descriptor<boost::asio::io_context::executor_type>;
  struct Direction {
    Link waiters;
    bool armed = false;
    bool ready = true;
  };

  State(Loop& owner, int number) : loop(owner), descriptor(owner.reactor_->context), fd(number) {}

  Loop& loop;
  Descriptor descriptor;  // open from the first wait on
  int fd;
  bool owned = true;
  std::array<Direction, 2> directions;  // reading, writing
};

Socket::Socket(Loop& loop, Fd fd) : state_(std::make_shared<State>(loop, fd.release())) {}

Socket Socket::borrow(Loop& loop, int fd) {
  Socket socket(loop, Fd(fd));
  socket.state_->owned = false;
  return socket;
}

Socket& Socket::operator=(Socket&& other) noexcept {
  const Socket old(std::move(*this));
  state_ = std::move(other.state_);
  return *this;
}

Socket::~Socket() {
  if (!state_) return;
  for (auto& direction : state_->directions) direction.waiters.unlink();
  if (state_->descriptor.is_open()) state_->descriptor.release();
  if (state_->owned) ::close(state_->fd);
}

int Socket::fd() const {
  return state_->fd;
}

Loop& Socket::loop() const {
  return state_->loop;
}

void Socket::arm(bool for_writing) {
  auto& direction = state_->directions[for_writing ? 1 : 0];
  direction.ready = false;
  if (direction.armed) return;
  if (!state_->descriptor.is_open()) state_->descriptor.assign(state_->fd);
  direction.armed = true;
  state_->descriptor.async_wait(for_writing ? State::Descriptor::wait_write : State::Descriptor::wait_read,
                                [state = state_, &direction](const boost::system::error_code&) {
                                  direction.armed = false;
                                  direction.ready = true;
                                  state->loop.wake(direction.waiters);
                                  state->loop.resume_ready();
                                });
}

Waiter Socket::readable() {
  arm(false);
  return Waiter(&state_->directions[0].waiters);
}

Waiter Socket::writable() {
  arm(true);
  return Waiter(&state_->directions[1].waiters);
}

Transfer Socket::receive(std::span<char> into) {
  auto& reading = state_->directions[0];
  if (!reading.ready) return {Transfer::Status::would_block};
  const auto result = Transfer::of(::recv(state_->fd, into.data(), into.size(), MSG_DONTWAIT));
  if (result.would_block() || (result.moved() && result.size < into.size())) reading.ready = false;
  return result;
}

Transfer Socket::send(std::string_view bytes) {
  return Transfer::of(::send(state_->fd, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL));
}

void Socket::watch() {
  arm(false);
}

bool Socket::stirred() const {
  return state_->directions[0].ready;
}

}  // namespace weir::io
