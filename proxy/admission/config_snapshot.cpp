#include "proxy/admission/config_snapshot.hpp"

#include <algorithm>
#include <iterator>

#include "base/diagnostics.hpp"

namespace weir::proxy {
namespace {

// Longer than any run. Its key is gone when the run ends.
constexpr std::chrono::days kRunCaLifetime{365};

std::shared_ptr<TlsServer> make_tls_server(const policy::Policy& policy, FileSnapshot& files, bool for_box,
                                           const ConfigSnapshot* predecessor) {
  if (for_box && predecessor != nullptr) return predecessor->tls_server;
  if (const auto& ca = policy.tls.ca) {
    return std::make_shared<TlsServer>(CertificateAuthority::load(ca->cert, ca->key, files).value());
  }
  // A box cannot be taught to trust a CA once it runs, and a rule that is added later may need one.
  if (for_box) return std::make_shared<TlsServer>(CertificateAuthority::generate(kRunCaLifetime));
  if (!policy.needs_inspection) return nullptr;
  diagnostics::warn(
      "some rules need TLS to be inspected, but the policy names no CA, so TLS to their hosts will be "
      "refused\n"
      "to make one: weir ca init, then set tls.ca");
  return nullptr;
}

// Fetched keys outlast a reload, unless they are now to come from elsewhere.
std::shared_ptr<IssuerKeys> fetched_keys_for(const policy::OidcIssuer& issuer,
                                             const ConfigSnapshot* predecessor) {
  if (!issuer.url) return nullptr;
  if (predecessor == nullptr) return std::make_shared<IssuerKeys>();
  const auto before = std::ranges::find_if(predecessor->issuers, [&](const IssuerState& one) {
    return one.fetched && one.settings.issuer == issuer.issuer &&
           one.settings.url->to_string() == issuer.url->to_string();
  });
  // Without keys there is nothing to keep, and the new settings may be the cure.
  const bool has_keys = before != predecessor->issuers.end() && before->fetched->keys(Clock::now());
  return has_keys ? before->fetched : std::make_shared<IssuerKeys>();
}

// Like a call to a token endpoint, its call needs no allow rule, and obeys the deny rules.
policy::Client caller_of(const policy::OidcIssuer& issuer, const policy::Policy& policy) {
  auto network = policy.network;
  std::ranges::copy(issuer.addresses, std::back_inserter(network.treat_as_public));
  if (const auto* address = issuer.url->host.address()) network.treat_as_public.emplace_back(*address);
  const auto is_offline = [](const policy::Client& client) { return client.mode == policy::Mode::offline; };
  return {.mode = std::ranges::all_of(policy.clients, is_offline) ? policy::Mode::offline
                                                                  : policy::Mode::allowlist,
          .deny = policy.default_client().deny,
          .network = std::make_shared<const policy::NetworkSettings>(std::move(network))};
}

}  // namespace

ClientState::ClientState(policy::Client rules, policy::OwnAddresses own, std::uint64_t number,
                         const ClientState* predecessor, const TimeSource& time,
                         const std::shared_ptr<policy::LeaseTable>& leases)
    : client(std::move(rules)),
      address_check(client, std::move(own)),
      budget(predecessor != nullptr
                 ? policy::Budget(client.limits, predecessor->budget)
                 : policy::Budget(
                       client.limits, [&time] { return time.now(); }, leases, client.name)),
      serial(number) {}

ConfigSnapshot::ConfigSnapshot(std::shared_ptr<const policy::Policy> loaded, FileSnapshot& files,
                               const GateOptions& options, const ConfigSnapshot* predecessor)
    : policy(std::move(loaded)),
      shared_broker(std::make_shared<Broker>(
          *policy, options.for_box, predecessor != nullptr ? &predecessor->broker : nullptr, &options)),
      shared_tls_client(std::make_shared<TlsClient>(policy->tls.trust, files, options.read_system_roots)),
      tls_server(make_tls_server(*policy, files, options.for_box, predecessor)),
      tls_listener(options.listener_tls ? std::make_shared<TlsListener>(*options.listener_tls, files)
                                        : nullptr),
      leases(options.leases) {
  broker.reuse(options.placeholders);
  if (!policy->tokens) return;
  for (const auto& issuer : policy->tokens->oidc) {
    issuers.push_back(
        {issuer, fetched_keys_for(issuer, predecessor),
         issuer.ca ? std::make_shared<TlsClient>(std::vector{*issuer.ca}, files, nullptr) : nullptr});
  }
}

ConfigSnapshot::ConfigSnapshot(const ConfigSnapshot& same)
    : policy(same.policy),
      shared_broker(same.shared_broker),
      shared_tls_client(same.shared_tls_client),
      tls_server(same.tls_server),
      tls_listener(same.tls_listener),
      leases(same.leases),
      issuers(same.issuers) {}

void ConfigSnapshot::add_clients(const policy::OwnAddresses& own, ConfigSnapshot* predecessor,
                                 const TimeSource& time, const policy::LiveRuleSets& live) {
  auto serial = predecessor != nullptr ? predecessor->clients.back().serial : 0;
  for (const auto& client : policy->clients) {
    const policy::Client* before = nullptr;
    if (predecessor != nullptr) {
      before = client.name.empty() ? &predecessor->policy->default_client()
                                   : predecessor->policy->find_client(client.name);
    }
    clients.emplace_back(live.added_to(client), own, ++serial,
                         before != nullptr ? &predecessor->state_of(*before) : nullptr, time, leases);
  }
  for (auto& issuer : issuers) {
    if (!issuer.fetched) continue;
    issuer.caller = &clients.emplace_back(caller_of(issuer.settings, *policy), own, ++serial, nullptr, time);
    issuer.caller->tls_client = issuer.tls_client;
  }
}

}  // namespace weir::proxy
