#include "policy/decide/lease.hpp"
#include "proxy/admission/checks.hpp"

namespace weir::proxy::checks {
namespace {

// `name` is a copy, since a reload may free the mirror that it came from.
Ruling::Pending look_up(FlowInfo& flow, policy::Hostname name) {  // NOLINT(*-value-param)
  auto& downstream = flow.downstream;
  flow.error_if_abandoned = "it ended while its name was being looked up";
  const dns::Resolver::DecideName decide = [&](const policy::Hostname& longer) {
    const auto& identity = downstream.identity();
    const auto verdict = identity.state->client.decide_name(longer, dns::kTypeA);
    return identity.token ? identity.token->narrow(verdict, {longer, flow.destination.port}) : verdict;
  };
  flow.answer = co_await downstream.worker.resolver.search(downstream.permit().key(), name, decide);
  if (flow.answer->status == dns::Answer::Status::overloaded) co_return denial(policy::Reason::overloaded);
  co_return std::nullopt;
}

bool parent_resolves(const UpstreamRoute& route) {
  return route.parent != nullptr && route.parent->resolves;
}

Ruling::Pending resolve_when_leased(Admission& admission);

Ruling resolve_name(Admission& admission, bool may_wait) {
  auto& flow = admission.flow;
  auto& worker = flow.downstream.worker;
  const auto& identity = flow.downstream.identity();
  const auto& host = flow.origin_host(admission.verdict);
  const auto& own_tls = identity.state->tls_client;
  admission.route = {.parent = identity.config->policy->network.parent_for(host),
                     .address_check = &identity.state->address_check,
                     .tls_client = {identity.config, own_tls ? own_tls.get() : &identity.config->tls_client},
                     .client_serial = identity.state->serial};
  // The first request inside a tunnel, which is for the same host, takes over the tunnel's answer.
  flow.answer = std::exchange(flow.downstream.tunnel_answer, {});
  const auto* name = host.name();
  if (name == nullptr) return {};

  if (const auto overrun = identity.state->budget.spend_name(*name, admission.verdict)) {
    if (may_wait && overrun->is_pending()) return resolve_when_leased(admission);
    return flow.overrun.emplace(*overrun).verdict();
  }
  if (parent_resolves(admission.route)) return {};
  if (!flow.answer) flow.answer = worker.resolver.cached(*name);
  if (flow.answer) return {};
  // The question itself is traffic.
  if (!worker.gate.log.available()) return denial(policy::Reason::log_unavailable);
  return look_up(flow, *name);
}

Ruling::Pending resolve_when_leased(Admission& admission) {
  auto& flow = admission.flow;
  flow.error_if_abandoned = "it ended while it waited for the store";
  const std::function<bool()> is_pending = [&] {
    const auto* name = admission.verdict.allows() ? flow.origin_host(admission.verdict).name() : nullptr;
    if (name == nullptr) return false;
    // Only the first to meet an overrun is told to record it, so it is kept.
    const auto overrun = flow.downstream.identity().state->budget.spend_name(*name, admission.verdict);
    if (overrun && overrun->is_pending()) return true;
    flow.overrun = overrun;
    return false;
  };
  co_await policy::await_lease(flow.downstream.worker.loop, is_pending);
  if (flow.overrun) co_return flow.overrun->verdict();
  if (!admission.verdict.allows()) co_return std::nullopt;
  auto ruling = resolve_name(admission, false);
  if (ruling.pending) ruling.verdict = co_await ruling.pending;
  co_return std::move(ruling.verdict);
}

}  // namespace

Ruling resolve(Admission& admission) {
  return resolve_name(admission, true);
}

Ruling clear_address(Admission& admission) {
  auto& flow = admission.flow;
  const auto& verdict = admission.verdict;
  const auto& answer = flow.answer;
  if (flow.origin_host(verdict).name() != nullptr) {
    if (parent_resolves(admission.route)) return {};
    if (!answer->found()) admission.failure = lookup_failure(*answer);
    if (admission.failure) return {};
  }
  // The present policy's, which is not the route's if a reload came during the look-up.
  const auto& check = flow.downstream.identity().state->address_check;
  auto outcome = answer ? check.clear(verdict, flow.destination, answer->addresses, answer->aliases)
                        : check.clear(verdict, flow.destination);
  if (!outcome.clearance) return std::move(outcome.denial);
  flow.address = outcome.clearance->endpoints().front().address;
  admission.route.clearance = std::move(outcome.clearance);
  return {};
}

}  // namespace weir::proxy::checks
