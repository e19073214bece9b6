#include "base/io/deadline.hpp"
#include "base/io/listener.hpp"
#include "base/io/task_set.hpp"
#include "dns/server.hpp"
#include "dns/server/transports.hpp"

// RFC 7766: each message follows its length in two bytes. Queries are answered in their order.
namespace weir::dns {
namespace {

io::Task<bool> receive_exactly(io::Socket& socket, std::string& into, std::size_t size) {
  into.resize(size);
  for (std::size_t filled = 0; filled < size;) {
    const auto received = socket.receive(std::span(into).subspan(filled));
    if (received.ended() || received.failed()) co_return false;
    if (received.would_block()) co_await socket.readable();
    filled += received.size;
  }
  co_return true;
}

io::Task<bool> receive_message(io::Socket& socket, std::string& message) {
  const bool has_length = co_await receive_exactly(socket, message, 2);
  if (!has_length) co_return false;
  const std::size_t length = ByteReader(message).u16();
  co_return co_await receive_exactly(socket, message, length);
}

io::Task<bool> send_message(io::Socket& socket, const std::string& message) {
  std::string framed;
  append_u16(framed, message.size());
  framed += message;
  for (std::string_view rest = framed; !rest.empty();) {
    const auto sent = socket.send(rest);
    if (sent.failed()) co_return false;
    if (sent.would_block()) co_await socket.writable();
    rest.remove_prefix(sent.size);
  }
  co_return true;
}

io::Task<> serve_connection(io::Socket socket, Endpoint source, Responder& responder,
                            FairShareLimiter& limiter) try {
  const auto local = io::local_endpoint(socket.fd()).value_or(Endpoint());
  const auto permit = responder.admit(limiter, source, local);
  if (!permit) co_return;
  io::Deadline deadline(socket.loop());
  Exchange exchange{source, Transport::tcp};
  std::string message;
  for (;;) {
    deadline.set(kTcpTimeout);
    const auto received = co_await deadline.run(receive_message(socket, message));
    if (!received.value_or(false)) co_return;

    responder.begin(exchange, message, local);
    responder.record({&exchange, 1});
    if (exchange.next == Exchange::Next::ignore) co_return;
    if (exchange.next == Exchange::Next::look_up) co_await responder.look_up(exchange);

    deadline.set(kTcpTimeout);
    const auto sent = co_await deadline.run(send_message(socket, exchange.reply));
    if (!sent.value_or(false)) co_return;
    // A client that always has the next query ready must not keep the loop to itself.
    co_await socket.loop().end_of_turn();
  }
} catch (...) {
  Exchange unread{source, Transport::tcp};
  responder.fail(unread, std::current_exception());
}

}  // namespace

io::Task<> serve_connections(io::Socket& listener, Responder& responder) {
  FairShareLimiter limiter(kMaxTcpConnections);
  io::TaskSet connections;
  for (;;) {
    auto accepted = co_await io::accept(listener);
    connections.add(serve_connection(std::move(accepted.socket), accepted.source, responder, limiter));
    co_await listener.loop().end_of_turn();
  }
}

}  // namespace weir::dns
