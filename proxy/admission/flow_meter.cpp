#include "proxy/admission/flow_meter.hpp"

#include "policy/decide/lease.hpp"

namespace weir::proxy {

void FlowMeter::allow_silence(Duration timeout) {
  timeout_ = timeout;
  deadline_.set(stopped_ ? Duration::zero() : timeout);
}

void FlowMeter::stop() {
  stopped_ = true;
  deadline_.set(Duration::zero());
}

bool FlowMeter::admit(policy::Resource resource, std::uint64_t bytes, bool may_wait) {
  if (stopped_) return false;
  auto& budget = flow_.downstream.identity().budget();
  if (const auto overrun = budget.take(resource, bytes, verdict_).overrun) {
    if (!may_wait || !overrun->is_pending()) listener_.on_overrun(*overrun);
    return false;
  }
  (resource == policy::Resource::upload ? flow_.bytes_up : flow_.bytes_down) += bytes;
  deadline_.set(timeout_);
  recorder_.note_activity();
  return true;
}

// An overrun that is final has stopped the meter.
io::Task<bool> FlowMeter::admit_later(policy::Resource resource, std::uint64_t bytes) {
  bool admitted = false;
  const std::function<bool()> is_pending = [&] {
    admitted = admit(resource, bytes);
    return !admitted && !stopped_;
  };
  if (!stopped_) co_await policy::await_lease(flow_.downstream.worker.loop, is_pending);
  co_return admitted || admit(resource, bytes, false);
}

}  // namespace weir::proxy
