#include "tests/lab/network.hpp"

#include <fmt/core.h>
#include <linux/rtnetlink.h>
#include <net/if.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/fd.hpp"
#include "base/ip_address.hpp"
#include "tests/lab/files.hpp"
#include "tests/lab/lab.hpp"
#include "tests/lab/system_call.hpp"

namespace weir::lab {
namespace {

constexpr int kLoopbackIndex = 1;

struct Range {
  std::string_view address;
  unsigned char length;
};
constexpr std::array<Range, 5> kLocalRanges = {
    {{"203.0.113.0", 24}, {"2001:db8::", 32}, {"10.0.0.0", 8}, {"fd00:77::", 32}, {kLinkLocal, 32}}};

// Some kernels put these into every namespace. They are down, and have nothing to tunnel over.
constexpr std::array<std::string_view, 9> kFallbackTunnels = {
    "tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0", "ip6tnl0", "ip6gre0"};

void refuse_other_links() {
  const std::unique_ptr<struct if_nameindex, void (*)(struct if_nameindex*)> links(::if_nameindex(),
                                                                                   ::if_freenameindex);
  if (!links) throw Failure(errno_error("listing the lab's links").message);
  for (const auto* link = links.get(); link->if_name != nullptr; ++link) {
    const std::string_view name = link->if_name;
    if (name != "lo" && std::ranges::count(kFallbackTunnels, name) == 0)
      throw Failure(fmt::format("the lab is not sealed: it has the link {}", name));
  }
}

template <class T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Every value here is a multiple of four bytes long, so none needs padding.
std::string attribute(unsigned short type, std::string_view value) {
  return bytes_of(rtattr{static_cast<unsigned short>(RTA_LENGTH(value.size())), type}).append(value);
}

void request(std::uint16_t type, std::uint16_t flags, const std::string& body) {
  const Fd socket(must(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE), "opening netlink"));
  const auto message = bytes_of(nlmsghdr{static_cast<std::uint32_t>(NLMSG_LENGTH(body.size())), type,
                                         static_cast<std::uint16_t>(flags | NLM_F_REQUEST | NLM_F_ACK)}) +
                       body;
  must(::send(socket.get(), message.data(), message.size(), 0), "asking netlink");
  struct {
    nlmsghdr header;
    nlmsgerr result;
  } reply{};
  must(::recv(socket.get(), &reply, sizeof reply, 0), "reading netlink's answer");
  errno = -reply.result.error;
  must(reply.result.error, "setting up the lab's network");
}

unsigned char family_of(const IpAddress& address) {
  return address.is_v4() ? AF_INET : AF_INET6;
}

void add_local_route(const Range& range) {
  const auto address = IpAddress::parse(range.address).value();
  const rtmsg route{.rtm_family = family_of(address),
                    .rtm_dst_len = range.length,
                    .rtm_table = RT_TABLE_LOCAL,
                    .rtm_protocol = RTPROT_STATIC,
                    .rtm_scope = RT_SCOPE_HOST,
                    .rtm_type = RTN_LOCAL};
  request(
      RTM_NEWROUTE, NLM_F_CREATE,
      bytes_of(route) + attribute(RTA_DST, address.wire()) + attribute(RTA_OIF, bytes_of(kLoopbackIndex)));
}

void assign(std::string_view text) {
  const auto address = IpAddress::parse(text).value();
  const ifaddrmsg header{.ifa_family = family_of(address),
                         .ifa_prefixlen = static_cast<unsigned char>(address.wire().size() * 8),
                         .ifa_flags = IFA_F_NODAD,
                         .ifa_index = kLoopbackIndex};
  request(RTM_NEWADDR, NLM_F_CREATE, bytes_of(header) + attribute(IFA_LOCAL, address.wire()));
}

}  // namespace

void build_network() {
  refuse_other_links();
  request(RTM_NEWLINK, 0,
          bytes_of(ifinfomsg{.ifi_index = kLoopbackIndex, .ifi_flags = IFF_UP, .ifi_change = IFF_UP}));
  for (const auto& range : kLocalRanges) add_local_route(range);
  assign(kOwnAddress);
  assign(kOwnAddress6);
  write_text("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
  // IPv6, unlike IPv4, does not let a server bind to an address that only a route makes local.
  write_text("/proc/sys/net/ipv6/ip_nonlocal_bind", "1");
}

}  // namespace weir::lab
