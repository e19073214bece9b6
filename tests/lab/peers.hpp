#pragma once

#include "tests/lab/process.hpp"

// HAProxy, nginx, Redis, Squid and Unbound, which scripts/peers.bash unpacks into build/peers.
namespace weir::lab {

std::string peers_path();
bool has_peer(const std::string& program);
// The start of a command that runs one.
Words peer(const std::string& program);

// Listening on ADDR:PORT by the time it returns. It saves nothing in `folder` unless it is told to.
Process start_redis_server(const std::string& address, const std::string& folder, const Words& flags = {});

}  // namespace weir::lab
