#pragma once

#include <string_view>

#include "audit/log.hpp"
#include "netns-setup/refused_packets.hpp"

namespace weir::launcher {

// The denial for a packet that a sealed network's firewall dropped, with its sender if that is known.
void record_refusal(audit::Log& log, const netns::RefusedPacket& packet, int pid = 0,
                    std::string_view program = {});

}  // namespace weir::launcher
