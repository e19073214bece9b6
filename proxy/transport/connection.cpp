#include "proxy/transport/connection.hpp"

#include <sys/socket.h>

#include "base/io/deadline.hpp"
#include "proxy/limits.hpp"

namespace weir::proxy {

io::Transfer Connection::fill() {
  const auto room = input_.prepare(limits::kReadBytes);
  const auto result = tls_ ? tls_->read(room) : socket_.receive(room);
  input_.commit(result.size);
  input_is_over_ = result.ended() || result.failed();
  return result;
}

io::Task<bool> Connection::read_more() {
  for (;;) {
    const auto result = fill();
    if (!result.would_block()) co_return result.moved();
    co_await readable();
  }
}

io::Task<bool> Connection::await_input() {
  while (input_.empty() && !input_is_over_) {
    if (fill().would_block()) co_await readable();
  }
  co_return !input_.empty();
}

io::Task<> Connection::await_loss() {
  while (input_.empty() && !input_is_over_) {
    co_await readable();
    const auto result = fill();
    if (result.failed() || (result.ended() && was_cut())) co_return;
  }
  io::Link never;
  co_await io::Waiter(&never);
}

// The sends of one turn go out back to back, and the rest of the work before and behind them. So the
// kernel's code and ours do not drive each other out of the caches, and a receiver is woken less often.
io::Task<bool> Connection::flush() {
  if (output_.empty()) co_return true;
  co_await socket_.loop().yield();
  while (!output_.empty()) {
    const auto result = tls_ ? tls_->write(output_.bytes()) : socket_.send(output_.bytes());
    if (result.moved()) {
      output_.consume(result.size);
    } else if (result.would_block()) {
      co_await socket_.writable();
    } else {
      co_return false;
    }
  }
  co_await socket_.loop().yield();
  co_return true;
}

void Connection::shutdown_write() {
  if (std::exchange(write_is_shut_, true)) return;
  if (tls_) tls_->say_goodbye();
  // With both directions over, the close follows at once and says the same.
  if (!input_is_over_) ::shutdown(socket_.fd(), SHUT_WR);
}

void Connection::abort() {
  aborted_ = true;
  const ::linger at_once{1, 0};
  ::setsockopt(socket_.fd(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

namespace {

io::Task<> flush_and_drain(Connection& connection) {
  const bool sent = co_await connection.flush();
  if (!sent) co_return;
  connection.shutdown_write();
  while (!connection.input_is_over()) {
    connection.input().consume(connection.input().size());
    co_await connection.readable();
    connection.fill();
  }
}

}  // namespace

io::Task<> close_gently(Connection& connection) {
  if (connection.aborted() || (connection.input_is_over() && connection.output().empty())) co_return;
  io::Deadline deadline(connection.socket().loop());
  deadline.set(limits::kLinger);
  co_await deadline.run(flush_and_drain(connection));
}

}  // namespace weir::proxy
