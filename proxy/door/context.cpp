#include "proxy/door/context.hpp"

#include "base/diagnostics.hpp"

namespace weir::proxy {
namespace {

// Longer than any run. Its key is gone when the run ends.
constexpr std::chrono::days kRunCaLifetime{365};

std::unique_ptr<TlsServer> make_tls_server(const policy::Policy& policy, bool for_box) {
  if (const auto& ca = policy.tls.ca) {
    return std::make_unique<TlsServer>(CertificateAuthority::load(ca->cert, ca->key).value());
  }
  if (!policy.needs_inspection) return nullptr;
  if (for_box) return std::make_unique<TlsServer>(CertificateAuthority::generate(kRunCaLifetime));
  diagnostics::warn(
      "some rules need TLS to be inspected, but the policy names no CA, so TLS to their hosts will be "
      "refused\n"
      "to make one: weir ca init, then set tls.ca");
  return nullptr;
}

}  // namespace

Shared::Shared(std::shared_ptr<const policy::Policy> loaded, audit::Log& audit_log,
               Gate::Options gate_options)
    : policy(std::move(loaded)),
      log(audit_log),
      options(std::move(gate_options)),
      broker(*policy, options.for_box, options.run_command),
      tls_client(policy->tls.trust),
      tls_server(make_tls_server(*policy, options.for_box)) {}

Process Shared::process_behind(const Endpoint& source, const Endpoint& destination, bool udp) const {
  if (!options.find_process) return {};
  return options.find_process(source, destination, udp).value_or(Process());
}

audit::Record Caller::record(audit::Event event) const {
  return {.event = event,
          .client = account != nullptr ? std::string_view(account->client.name) : std::string_view(),
          .source = source,
          .pid = process.pid,
          .program = process.program,
          .via = via};
}

}  // namespace weir::proxy
