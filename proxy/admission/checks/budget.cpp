#include "policy/decide/lease.hpp"
#include "proxy/admission/checks.hpp"

namespace weir::proxy::checks {

using policy::Resource;

namespace {

struct Bill {
  Admission& admission;
  bool request_is_paid = false;

  // Called again, it goes on with what it could not pay.
  std::optional<policy::Overrun> pay() {
    auto& flow = admission.flow;
    auto& downstream = flow.downstream;
    std::optional<policy::Overrun> overrun;
    const auto spend = [&](Resource resource, std::uint64_t amount) {
      if (!overrun) overrun = downstream.identity().budget().spend(resource, amount, admission.verdict);
      return !overrun;
    };
    if (!downstream.connection_counted) downstream.connection_counted = spend(Resource::connections, 1);
    if (flow.destination.request) {
      if (!request_is_paid) request_is_paid = spend(Resource::requests, 1);
      const auto head_bytes = weight(*admission.input.head);
      if (spend(Resource::upload, head_bytes)) flow.bytes_up = head_bytes;
    } else if (!admission.verdict.inspect) {
      downstream.request_counted = spend(Resource::requests, 1);
    }
    return overrun;
  }
};

Ruling::Pending pay_later(Bill bill) {
  auto& flow = bill.admission.flow;
  flow.error_if_abandoned = "it ended while it waited for the store";
  std::optional<policy::Overrun> overrun;
  const std::function<bool()> is_pending = [&] {
    overrun = bill.admission.verdict.allows() ? bill.pay() : std::nullopt;
    return overrun && overrun->is_pending();
  };
  co_await policy::await_lease(flow.downstream.worker.loop, is_pending);
  flow.overrun = overrun;
  if (overrun) co_return overrun->verdict();
  co_return std::nullopt;
}

}  // namespace

Ruling take_fair_share(Admission& admission) {
  auto& flow = admission.flow;
  flow.permit = flow.downstream.permit().another();
  if (flow.permit.exceeds_share()) return denial(policy::Reason::overloaded, kTooManyConnections);
  return {};
}

Ruling require_log_share(Admission& admission) {
  const auto& downstream = admission.flow.downstream;
  if (!downstream.worker.gate.log.is_share_used_up(downstream.record(audit::Event::connect))) return {};
  return denial(policy::Reason::overloaded, audit::kShareUsedUp);
}

Ruling charge_budget(Admission& admission) {
  auto& flow = admission.flow;
  const bool request_is_paid =
      flow.destination.request && std::exchange(flow.downstream.request_counted, false);
  Bill bill{admission, request_is_paid};
  const auto overrun = bill.pay();
  if (overrun && overrun->is_pending()) return pay_later(bill);
  flow.overrun = overrun;
  if (overrun) return overrun->verdict();
  return {};
}

}  // namespace weir::proxy::checks
