#include <algorithm>

#include "proxy/codec/proxy_protocol.hpp"
#include "proxy/door/passage.hpp"
#include "proxy/front/front_ends.hpp"

namespace weir::proxy {
namespace {

// An empty error is a connection that ended before it said anything, as a health check does.
io::Task<Result<>> read_preamble(Caller& caller, Channel& client, bool from_balancer, bool tls) {
  if (from_balancer) {
    const auto header = co_await read_message(client, parse_proxy_header);
    if (!header && client.input().empty()) co_return Error();
    if (!header || !header->valid)
      co_return Error{"a listed balancer must begin with a PROXY protocol header"};
    if (header->source) caller.show_source(*header->source);
    const bool turned_away = co_await turn_away_if_crowding(caller, client);
    if (turned_away) co_return Error();
  }
  if (!tls) co_return Result<>();

  const bool spoke = co_await client.await_input();
  if (!spoke) co_return Error();
  const auto agreed = co_await shake_hands(client, caller.edition().tls_listener->new_connection());
  if (!agreed) co_return agreed.error();
  if (auto name = client.cipher()->peer_name()) caller.show_certificate(std::move(*name));
  co_await turn_away_if_crowding(caller, client);
  co_return Result<>();
}

}  // namespace

io::Task<bool> hear_preamble(Caller& caller, Channel& client, const Endpoint& peer, bool tls) {
  const auto& balancers = caller.worker.shared.options.balancers;
  const bool from_balancer = std::any_of(balancers.begin(), balancers.end(),
                                         [&](const auto& range) { return range.contains(peer.address); });
  if (!from_balancer && !tls) co_return true;

  io::Deadline deadline(caller.worker.loop);
  deadline.set(caller.timeouts().head);
  const auto heard = co_await deadline.run(read_preamble(caller, client, from_balancer, tls));
  if (client.aborted()) co_return false;
  if (heard && *heard) co_return true;
  std::string why =
      heard ? heard->error().message : "the PROXY header or the TLS handshake did not come in time";
  const auto reason = heard && heard->error().code == EKEYREJECTED ? policy::Reason::unauthenticated
                                                                   : policy::Reason::bad_request;
  if (!why.empty()) co_await refuse_unread(caller, audit::Event::connect, reason, std::move(why));
  co_return false;
}

}  // namespace weir::proxy
