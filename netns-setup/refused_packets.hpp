#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "base/ip_address.hpp"
#include "netns-setup/netlink.hpp"

// Packets that the firewall dropped reach weir through an nflog group, so that they are on record.
namespace weir::netns {

struct RefusedPacket {
  std::uint8_t protocol = 0;  // IPPROTO_UDP, as a rule
  Endpoint source;
  Endpoint destination;  // port 0 if the packet shows none
};

// From an IPv4 or IPv6 header and what follows it.
std::optional<RefusedPacket> parse_packet(std::string_view bytes);

// Makes a NETLINK_NETFILTER socket the reader of the group.
Result<> subscribe_to_refusals(Netlink& netfilter, std::uint16_t group);

// Hands over the packets that have come, but so few at a time that a flood holds up no other work.
void read_refusals(Netlink& netfilter, const std::function<void(const RefusedPacket&)>& on_packet);

}  // namespace weir::netns
