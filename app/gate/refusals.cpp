#include "app/gate/refusals.hpp"

#include <fmt/core.h>
#include <netinet/in.h>
#include <poll.h>

#include <array>

#include "base/thread.hpp"
#include "netns-setup/refused_packets.hpp"

namespace weir::app {
namespace {

void record_refusal(audit::Log& log, const netns::RefusedPacket& packet,
                    const proxy::FindProcess& find_process) {
  const bool udp = packet.protocol == IPPROTO_UDP;
  const auto [pid, program] = udp && find_process
                                  ? find_process({{packet.source, packet.destination, true}}).at(0)
                                  : proxy::Process();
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

}  // namespace

RefusalRecorder::RefusalRecorder(Fd refusals, audit::Log& log, proxy::FindProcess find_process)
    : thread_(start_thread([this, &log, socket = refusals.release(), find = std::move(find_process)] {
        netns::Netlink packets((Fd(socket)));
        std::array<pollfd, 2> watched{{{stopping_.fd(), POLLIN, 0}, {packets.fd(), POLLIN, 0}}};
        while (watched[0].revents == 0) {
          ::poll(watched.data(), watched.size(), -1);
          netns::read_refusals(
              packets, [&](const netns::RefusedPacket& packet) { record_refusal(log, packet, find); });
        }
      })) {}

RefusalRecorder::~RefusalRecorder() {
  stopping_.raise();
  thread_.join();
}

}  // namespace weir::app
