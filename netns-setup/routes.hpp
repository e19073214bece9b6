#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/ip_address.hpp"
#include "base/result.hpp"
#include "netns-setup/netlink.hpp"

// Each takes a NETLINK_ROUTE socket and acts on that socket's namespace.
namespace weir::netns {

constexpr std::uint32_t kLoopbackIndex = 1;  // in every namespace

// The names of the links, up or down, by which a packet could leave.
Result<std::vector<std::string>> links_to_the_outside(Netlink& route);

Result<> bring_up_loopback(Netlink& route);

// Gives lo the address `own` and routes every address of its family to lo, with `own` as the
// source. Packets for the outside then meet the firewall, where they would have had no route.
Result<> route_everything_to_loopback(Netlink& route, const IpAddress& own);

}  // namespace weir::netns
