#pragma once

#include "proxy/door/passage.hpp"
#include "proxy/front/route.hpp"

namespace weir::proxy {

// Serves HTTP/1 requests, one after another, until the connection is of no more use. On the proxy
// port a CONNECT ends it too: that request is given back, unanswered.
io::Task<std::optional<Request>> serve_http1(Caller& caller, Channel& client, const Route& route);

io::Task<> serve_http2(Caller& caller, Channel& client, const Route& route);

// Answers, in HTTP/1.1, what did not become an exchange.
io::Task<> send_refusal(Caller& caller, Channel& client, const Refusal& refusal, bool keep_alive = false);

}  // namespace weir::proxy
