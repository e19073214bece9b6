#include "base/io/listener.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <cerrno>

#include "base/io/deadline.hpp"

namespace weir::io {
namespace {

constexpr Duration kAcceptPause{50};
constexpr int kBacklog = 4096;

void set_option(const Fd& socket, int level, int option, int value) {
  ::setsockopt(socket.get(), level, option, &value, sizeof value);
}

Result<Fd> bound_socket(const Endpoint& where, int type) {
  const auto address = where.to_socket_address();
  Fd socket(::socket(address.storage.ss_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (socket) {
    if (!where.address.is_v4()) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (type == SOCK_STREAM) {
      set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
      set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);  // accepted sockets inherit it
    }
  }
  if (!socket || ::bind(socket.get(), address.get(), address.size) != 0 ||
      (type == SOCK_STREAM && ::listen(socket.get(), kBacklog) != 0)) {
    return errno_error("cannot listen on " + where.to_string());
  }
  return socket;
}

}  // namespace

Result<Fd> listen_tcp(const Endpoint& where) {
  return bound_socket(where, SOCK_STREAM);
}

Result<Fd> bind_udp(const Endpoint& where) {
  return bound_socket(where, SOCK_DGRAM);
}

std::optional<Endpoint> local_endpoint(int fd) {
  SocketAddress address;
  if (::getsockname(fd, address.get(), &address.size) != 0) return std::nullopt;
  return Endpoint::from_socket_address(address.get());
}

Task<Accepted> accept(Socket& listener) {
  for (;;) {
    SocketAddress address;
    Fd fd(::accept4(listener.fd(), address.get(), &address.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (fd) {
      Accepted accepted{Socket(listener.loop(), std::move(fd)),
                        Endpoint::from_socket_address(address.get()).value_or(Endpoint())};
      co_return accepted;
    }
    if (errno == EAGAIN) {
      listener.ran_dry();
      co_await listener.readable();
    } else if (errno != EINTR && errno != ECONNABORTED) {
      co_await sleep_for(listener.loop(), kAcceptPause);
    }
  }
}

}  // namespace weir::io
