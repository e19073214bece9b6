#include "proxy/transport/channel.hpp"

#include <sys/socket.h>

#include "proxy/limits.hpp"

namespace weir::proxy {

io::Transfer Channel::noting_error(io::Transfer transfer) {
  if (transfer.failed() && error_ == 0) error_ = transfer.error;
  return transfer;
}

io::Transfer Channel::fill() {
  const auto room = input_.prepare(limits::kReadBytes);
  const auto result = cipher_ ? cipher_->read(room) : socket_.receive(room);
  input_.commit(result.size);
  return noting_error(result);
}

io::Task<bool> Channel::read_more() {
  for (;;) {
    const auto result = fill();
    if (!result.would_block()) co_return result.moved();
    co_await readable();
  }
}

io::Task<bool> Channel::flush() {
  while (!output_.empty()) {
    const auto result =
        noting_error(cipher_ ? cipher_->write(output_.bytes()) : socket_.send(output_.bytes()));
    if (result.moved()) {
      output_.consume(result.size);
    } else if (result.would_block()) {
      co_await socket_.writable();
    } else {
      co_return false;
    }
  }
  co_return true;
}

void Channel::shutdown_write() {
  if (cipher_) cipher_->say_goodbye();
  ::shutdown(socket_.fd(), SHUT_WR);
}

void Channel::abort() {
  aborted_ = true;
  const ::linger at_once{1, 0};
  ::setsockopt(socket_.fd(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

io::Task<> Channel::linger() {
  if (aborted_ || !co_await flush()) co_return;
  shutdown_write();
  for (;;) {
    input_.consume(input_.size());
    const auto result = fill();
    if (result.ended() || result.failed()) co_return;
    co_await readable();
  }
}

}  // namespace weir::proxy
