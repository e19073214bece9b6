#pragma once

#include "launcher/process/channel.hpp"
#include "netns-setup/sealed_network.hpp"

// Takes a namespace's listeners from the process that made them there to the gate's.
namespace weir::launcher {

void send_network(const Channel& gate, netns::SealedNetwork network);
// Throws a Failure, with the other end's words if it has failed.
netns::SealedNetwork receive_network(const Channel& maker);

}  // namespace weir::launcher
