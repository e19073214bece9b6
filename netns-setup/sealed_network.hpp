#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"
#include "base/result.hpp"

// Furnishes a network namespace that has only lo, so that whatever is sent in it arrives at sockets
// that a gate outside can serve. If the gate or a rule is missing, there is no way out at all.
namespace weir::netns {

// Above the ephemeral range, and far from the ports that servers choose.
constexpr std::uint16_t kProxyPort = 61080;
constexpr std::uint16_t kCapturePort = 61081;
constexpr std::uint16_t kDnsPort = 53;

// Sources for captured traffic. getaddrinfo() also wants to see an address that is not loopback.
constexpr std::string_view kOwnIpv4 = "192.0.0.8";  // the dummy address of RFC 7600
constexpr std::string_view kOwnIpv6 = "fd77:6569:7200::1";

// Each list has a socket on 127.0.0.1 and, where the kernel has IPv6, one on ::1.
struct SealedNetwork {
  std::vector<Fd> proxy;
  std::vector<Fd> capture;  // empty when capture is off
  std::vector<Fd> dns_udp;
  std::vector<Fd> dns_tcp;
  std::vector<Fd> host_ports;  // on 127.0.0.1 alone
  Fd refusals;                 // for read_refusals(); none when capture is off
  Fd socket_table;             // for find_socket_inode(); none if the kernel lacks sock_diag
  std::string no_capture;      // why capture is off; empty when it is on
};

// Acts on the caller's namespace, and needs CAP_NET_ADMIN there.
Result<SealedNetwork> seal_network(const std::vector<std::uint16_t>& host_ports);

}  // namespace weir::netns
