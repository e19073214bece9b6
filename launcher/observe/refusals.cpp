#include "launcher/observe/refusals.hpp"

#include <fmt/core.h>
#include <netinet/in.h>

namespace weir::launcher {

void record_refusal(audit::Log& log, const netns::RefusedPacket& packet, int pid, std::string_view program) {
  const bool udp = packet.protocol == IPPROTO_UDP;
  log.write({.event = audit::Event::connect,
             .source = packet.source,
             .pid = pid,
             .program = program,
             .via = audit::Via::capture,
             .decision = policy::Decision::deny,
             .reason = policy::Reason::protocol,
             .host = packet.destination.address.to_string(),
             .port = packet.destination.port,
             .address = packet.destination.address,
             .type = udp ? "udp" : fmt::format("ip-{}", packet.protocol),
             .detail = udp ? "UDP other than DNS never leaves a box" : "only TCP and DNS leave a box"});
}

}  // namespace weir::launcher
