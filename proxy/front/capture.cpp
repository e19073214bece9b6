#include "proxy/admission/checks.hpp"
#include "proxy/front/front_ends.hpp"
#include "proxy/front/http_server.hpp"
#include "proxy/front/tunnel.hpp"
#include "proxy/limits.hpp"

namespace weir::proxy {
namespace {

// The name for which the resolver gave this client that address, else the bare address.
policy::Host remembered_host(Downstream& downstream, const Endpoint& original) {
  auto& gate = downstream.worker.gate;
  if (policy::is_metadata(original.address)) return original.address;
  auto name = gate.dns_memory.name_for(gate.identity_of(downstream.source()), original.address);
  return name ? policy::Host(std::move(*name)) : original.address;
}

// `silence` is the wait for the first byte. A client that has begun gets time for the rest.
io::Task<FirstBytes> listen_for_name(Downstream& downstream, Connection& client, bool only_web,
                                     Duration silence) {
  io::Deadline deadline(downstream.worker.loop);
  deadline.set(silence);
  std::function<void()> wait_for_the_rest = [&] { deadline.set(downstream.timeouts().head); };
  auto first = co_await deadline.run(read_first_bytes(client, only_web, std::move(wait_for_the_rest)));
  co_return std::move(first).value_or(FirstBytes());
}

// What the connection is for, by the client's first bytes. One that is aimed at a metadata address is judged
// as that, whatever name it gives.
struct Aim {
  Aim(const FirstBytes& first, const Endpoint& original, policy::Host remembered)
      : host(std::move(remembered)) {
    if (policy::is_metadata(original.address)) return;
    is_requests = first.kind == FirstBytes::Kind::http;
    if (first.server_name.empty()) return;
    if (auto named = policy::Host::parse(first.server_name)) host = std::move(*named);
  }

  policy::Host host;
  bool is_requests = false;  // each of which names its own host
};

}  // namespace

io::Task<std::unique_ptr<Tunnel>> serve_captured(Downstream& downstream, Connection& client,
                                                 const Endpoint& original) {
  downstream.via = audit::Via::capture;
  const policy::Destination guess{remembered_host(downstream, original), original.port};
  const auto verdict = downstream.decide(guess);
  // Where only TLS and HTTP may pass, the client speaks first and gets time for it. Elsewhere the server may
  // be the one to speak. If the rules let it, it is dialled while the client still has time to name a host.
  const bool only_web = is_web_port(guess.port) && !verdict.any_protocol;
  const bool may_dial_ahead = !only_web && verdict.decision == policy::Decision::allow && !verdict.inspect;
  auto silence = may_dial_ahead ? limits::kDialAheadDelay : limits::kServerFirstGrace;
  if (only_web && !policy::is_metadata(guess.host)) silence = downstream.timeouts().head;
  auto first = co_await listen_for_name(downstream, client, only_web, silence);

  std::unique_ptr<Tunnel> tunnel;
  std::optional<Refusal> refusal;
  if (may_dial_ahead && client.input().empty()) {
    tunnel = std::make_unique<Tunnel>(downstream, client, guess.host, guess.port);
    refusal = co_await tunnel->open();
    if (!refusal) tunnel->start_download();
    first = co_await listen_for_name(downstream, client, only_web, limits::kServerFirstGrace);
  }

  Aim aim(first, original, guess.host);
  if (tunnel && (aim.is_requests || aim.host != guess.host) && (refusal || tunnel->give_way(aim.is_requests)))
    tunnel.reset();
  // The named host's rule may have a budget of its own, which the guess has not paid into.
  if (!tunnel && aim.host != guess.host) downstream.connection_counted = downstream.request_counted = false;
  if (!tunnel && aim.is_requests) {
    const ConnectionTarget target{ConnectionTarget::Kind::captured, std::move(aim.host), guess.port};
    co_await serve_http1(downstream, client, target);
    co_return nullptr;
  }
  if (!tunnel) {
    tunnel = std::make_unique<Tunnel>(downstream, client, std::move(aim.host), guess.port);
    refusal = co_await tunnel->open(nullptr, first.kind != FirstBytes::Kind::undecided ? &first : nullptr);
  }
  if (!refusal) co_return tunnel;
  if (first.kind == FirstBytes::Kind::http) {
    co_await send_refusal(downstream, client, *refusal);
  } else {
    refuse_without_words(client, refusal->reason && starts_like_tls(client.input().bytes()));
  }
  co_return nullptr;
}

io::Task<std::unique_ptr<Tunnel>> serve_host_port(Downstream& downstream, Connection& client,
                                                  const Endpoint& port) {
  downstream.via = audit::Via::capture;
  auto tunnel = std::make_unique<Tunnel>(downstream, client, port.address, port.port);
  const auto refusal = co_await tunnel->open();
  if (refusal) {
    client.abort();
    co_return nullptr;
  }
  if (tunnel->flow().verdict().inspect) co_return tunnel;
  // Its clients call it "localhost", which no check of names would let through.
  co_await tunnel->relay_opaque();
  co_return nullptr;
}

}  // namespace weir::proxy
