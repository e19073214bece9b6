#pragma once

#include "proxy/door/caller.hpp"

// The ways in. Each turns what a client says into a tunnel or into requests, and judges nothing itself.
namespace weir::proxy {

// What may come first on the proxy port: a balancer's PROXY header, then the TLS handshake. False if
// the connection was refused there.
io::Task<bool> hear_preamble(Caller& caller, Channel& client, const Endpoint& peer, bool tls);

// HTTP, CONNECT and SOCKS5, told apart by the first byte.
io::Task<> serve_proxy_port(Caller& caller, Channel& client, const Endpoint& peer, bool tls);

// A connection that nftables has turned aside from `original`.
io::Task<> serve_captured(Caller& caller, Channel& client, const Endpoint& original);

// A connection to a port that stands for the same one beside the gate.
io::Task<> serve_host_port(Caller& caller, Channel& client, const Endpoint& port);

}  // namespace weir::proxy
