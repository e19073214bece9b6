#pragma once

#include "tests/lab/process.hpp"

// HAProxy, nginx, Squid and Unbound, which scripts/peers.bash unpacks into build/peers.
namespace weir::lab {

std::string peers_path();
bool has_peer(const std::string& program);
// The start of a command that runs one.
Words peer(const std::string& program);

}  // namespace weir::lab
