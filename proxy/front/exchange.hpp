#pragma once

#include "proxy/door/passage.hpp"
#include "proxy/front/route.hpp"
#include "proxy/http/leg.hpp"

namespace weir::proxy {

// One request, from its judgement to the last byte of its answer, in whatever framing.
io::Task<> exchange(Caller& caller, const Route& route, Request& request, ClientLeg& client);

// Answers with the refusal. It gives up on a client that will not read it.
io::Task<> send_refusal(Caller& caller, ClientLeg& client, const Refusal& refusal,
                        bool for_head_request = false);

// What to record of a pump's end. A client that leaves is no fault: many end a finished transfer with a
// reset.
std::string fault_of(PumpEnd end, bool source_is_origin);

}  // namespace weir::proxy
