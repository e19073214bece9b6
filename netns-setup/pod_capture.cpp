#include "netns-setup/pod_capture.hpp"

#include <linux/netlink.h>
#include <netinet/in.h>

#include <cerrno>

#include "netns-setup/nftables.hpp"
#include "netns-setup/sealed_network.hpp"

namespace weir::netns {
namespace {

// Reading the rules takes a capability, so they show themselves by refusing one UDP port to the
// gate's user and another to everyone else.
constexpr std::uint16_t kRefusedToTheGate = 61082;
constexpr std::uint16_t kRefusedToOthers = 61083;

void add_redirections(Table& table, std::uint32_t gate) {
  table.begin_chain("capture", Table::Stage::translate);
  table.add(Rule().from_user(gate).accept());
  // Before the local traffic, because a resolver on localhost may be one that forwards.
  table.add(Rule().protocol(IPPROTO_UDP).to_port(kDnsPort).redirect_to(kPodDnsPort));
  table.add(Rule().protocol(IPPROTO_TCP).to_port(kDnsPort).redirect_to(kPodDnsPort));
  table.add(Rule().through_loopback().accept());
  table.add(Rule().protocol(IPPROTO_TCP).redirect_to(kCapturePort));
}

void add_refusals(Table& table, std::uint32_t gate) {
  const auto others = [gate] { return Rule().from_another_user_than(gate); };
  table.begin_chain("refuse", Table::Stage::leave);
  table.add(
      Rule().from_user(gate).through_loopback().protocol(IPPROTO_UDP).to_port(kRefusedToTheGate).drop());
  table.add(others().protocol(IPPROTO_UDP).to_port(kRefusedToOthers).drop());
  table.add(Rule().from_user(gate).accept());

  // IPV6_FREEBIND lets anyone forge a source. The answer, which quotes the question, would go there.
  table.add(others().from_foreign_address().drop());
  // Docker's resolver listens on some port of this address, and asks from outside the namespace.
  table.add(others().to_address(IpAddress::parse("127.0.0.11").value()).drop());
  table.add(Rule().through_loopback().accept());
  // Not UDP, where a late answer to the gate would pass for a question that may be answered.
  table.add(Rule().protocol(IPPROTO_TCP).is_reply().accept());
  table.add(others().drop());

  // What is left has no owner: the last bytes of the gate's closed sockets, and the kernel's own
  // errors and neighbour discovery.
  table.add(Rule().protocol(IPPROTO_TCP).is_established().accept());
  table.add(Rule().protocol(IPPROTO_ICMP).accept());
  table.add(Rule().protocol(IPPROTO_ICMPV6).accept());
  table.add(Rule().drop());
}

bool is_refused(std::uint16_t port) {
  const Fd socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const auto to = Endpoint{IpAddress::parse("127.0.0.1").value(), port}.to_socket_address();
  return socket && ::sendto(socket.get(), "", 0, 0, to.get(), to.size) < 0 && errno == EPERM;
}

}  // namespace

Result<> capture_other_users(std::uint32_t gate_uid) {
  auto netfilter = Netlink::open(NETLINK_NETFILTER);
  if (!netfilter) return netfilter.error();
  Table table("weir-pod");
  add_redirections(table, gate_uid);
  add_refusals(table, gate_uid);
  return table.commit(*netfilter);
}

Standing own_standing() {
  if (is_refused(kRefusedToOthers)) return Standing::captured;
  return is_refused(kRefusedToTheGate) ? Standing::gate : Standing::no_rules;
}

}  // namespace weir::netns
