#include "netns-setup/routes.hpp"

#include <linux/if.h>
#include <linux/rtnetlink.h>

namespace weir::netns {
namespace {

constexpr std::uint32_t kLoopbackIndex = 1;  // in every namespace

}  // namespace

Result<> bring_up_loopback(Netlink& route) {
  const ifinfomsg link{.ifi_index = kLoopbackIndex, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
  Requests requests;
  requests.add(RTM_SETLINK, 0, bytes_of(link));
  return route.send(requests, "cannot bring up lo");
}

Result<> route_everything_to_loopback(Netlink& route, const IpAddress& own) {
  const std::uint8_t family = own.is_v4() ? AF_INET : AF_INET6;
  const ifaddrmsg address{.ifa_family = family,
                          .ifa_prefixlen = static_cast<std::uint8_t>(own.wire().size() * 8),
                          .ifa_flags = IFA_F_NODAD,
                          .ifa_scope = RT_SCOPE_UNIVERSE,
                          .ifa_index = kLoopbackIndex};
  // In the main table, not the local one, so that a foreign address still cannot be bound.
  const rtmsg everything{.rtm_family = family,
                         .rtm_table = RT_TABLE_MAIN,
                         .rtm_protocol = RTPROT_STATIC,
                         .rtm_scope = RT_SCOPE_HOST,
                         .rtm_type = RTN_LOCAL};
  Requests requests;
  requests.add(RTM_NEWADDR, NLM_F_CREATE | NLM_F_REPLACE, bytes_of(address),
               Attributes().bytes(IFA_LOCAL, own.wire()).bytes(IFA_ADDRESS, own.wire()));
  requests.add(RTM_NEWROUTE, NLM_F_CREATE | NLM_F_REPLACE, bytes_of(everything),
               Attributes().bytes(RTA_OIF, bytes_of(kLoopbackIndex)).bytes(RTA_PREFSRC, own.wire()));
  return route.send(requests, "cannot route to lo");
}

}  // namespace weir::netns
