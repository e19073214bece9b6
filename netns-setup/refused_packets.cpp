#include "netns-setup/refused_packets.hpp"

#include <arpa/inet.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>

#include <algorithm>

#include "base/byte_reader.hpp"

namespace weir::netns {
namespace {

constexpr std::uint32_t kCopiedBytes = 64;  // the longest IPv4 header, and two ports
constexpr std::size_t kShortestIpv4Header = 20;
constexpr int kMessagesPerTurn = 64;

}  // namespace

std::optional<RefusedPacket> parse_packet(std::string_view bytes) {
  ByteReader reader(bytes);
  const auto first = reader.u8();
  const bool v4 = first >> 4 == 4;
  if (!v4 && first >> 4 != 6) return {};

  RefusedPacket packet;
  reader.bytes(v4 ? 8 : 5);
  packet.protocol = reader.u8();
  reader.bytes(v4 ? 2 : 1);
  const auto source = IpAddress::from_wire(reader.bytes(v4 ? 4 : 16));
  const auto destination = IpAddress::from_wire(reader.bytes(v4 ? 4 : 16));
  if (!source || !destination) return {};
  packet.source.address = *source;
  packet.destination.address = *destination;

  if (v4) reader.bytes(std::max<std::size_t>((first & 15U) * 4, kShortestIpv4Header) - kShortestIpv4Header);
  if (packet.protocol == IPPROTO_UDP || packet.protocol == IPPROTO_TCP) {
    packet.source.port = reader.u16();
    packet.destination.port = reader.u16();
  }
  return packet;
}

Result<> subscribe_to_refusals(Netlink& netfilter, std::uint16_t group) {
  const nfgenmsg header{AF_UNSPEC, NFNETLINK_V0, htons(group)};
  const nfulnl_msg_config_cmd bind{NFULNL_CFG_CMD_BIND};
  const nfulnl_msg_config_mode mode{htonl(kCopiedBytes), NFULNL_COPY_PACKET, 0};
  Requests requests;
  requests.add(NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_CONFIG, 0, bytes_of(header),
               Attributes()
                   .bytes(NFULA_CFG_CMD, bytes_of(bind))
                   .bytes(NFULA_CFG_MODE, bytes_of(mode))
                   .big_endian(NFULA_CFG_QTHRESH, 1));  // else the kernel gathers packets for a second
  return netfilter.send(requests, "cannot subscribe to nflog");
}

void read_refusals(Netlink& netfilter, const std::function<void(const RefusedPacket&)>& on_packet) {
  const auto read = [&](std::uint16_t type, std::string_view payload) {
    if (type != (NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_PACKET) || payload.size() < sizeof(nfgenmsg)) return;
    const auto bytes = find_attribute(payload.substr(sizeof(nfgenmsg)), NFULA_PAYLOAD);
    if (const auto packet = parse_packet(bytes.value_or(""))) on_packet(*packet);
  };
  for (int turn = 0; turn < kMessagesPerTurn && netfilter.receive(read);) ++turn;
}

}  // namespace weir::netns
