#pragma once

#include <optional>

#include "base/fd.hpp"
#include "base/io/socket.hpp"
#include "base/io/task.hpp"
#include "base/ip_address.hpp"
#include "base/result.hpp"

namespace weir::io {

// Non-blocking, close-on-exec sockets bound to `where`. [::] takes IPv4 too. Neither needs a loop.
Result<Fd> listen_tcp(const Endpoint& where);
Result<Fd> bind_udp(const Endpoint& where);

std::optional<Endpoint> local_endpoint(int fd);

struct Accepted {
  Socket socket;
  Endpoint source;
};

// The next connection. With no descriptor left it pauses and tries again, and does not spin.
Task<Accepted> accept(Socket& listener);

}  // namespace weir::io
