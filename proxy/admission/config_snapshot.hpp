#pragma once

#include <deque>
#include <memory>

#include "base/time_source.hpp"
#include "policy/decide/address_check.hpp"
#include "policy/decide/budget.hpp"
#include "policy/file/live_rules.hpp"
#include "proxy/admission/issuer_keys.hpp"
#include "proxy/credentials/broker.hpp"
#include "proxy/options.hpp"
#include "proxy/tls/contexts.hpp"

namespace weir::proxy {

// One client of the policy, and what it has used.
struct ClientState {
  ClientState(policy::Client rules, policy::OwnAddresses own, std::uint64_t number,
              const ClientState* predecessor, const TimeSource& time,
              const std::shared_ptr<policy::LeaseTable>& leases = {});

  const policy::Client client;  // with its live rules
  const policy::AddressCheck address_check;
  policy::Budget budget;
  const std::uint64_t serial;             // no other has it, in any snapshot
  std::shared_ptr<TlsClient> tls_client;  // null for the snapshot's
};

// One entry of `tokens.oidc`. With keys from a file, it has only its settings.
struct IssuerState {
  const policy::OidcIssuer& settings;
  std::shared_ptr<IssuerKeys> fetched;
  std::shared_ptr<TlsClient> tls_client;  // with `ca`
  ClientState* caller = nullptr;          // as whom the gate calls it
};

// A policy, with all that is made from it. A reload makes a new one, which takes over the budgets'
// counts, the placeholders and a box's CA. Shared by all threads.
struct ConfigSnapshot {
  // Throws Failure if a key or a certificate in `files` is unusable. The broker has no secrets yet.
  ConfigSnapshot(std::shared_ptr<const policy::Policy> loaded, FileSnapshot& files,
                 const GateOptions& options, const ConfigSnapshot* predecessor);
  // For other live rules: shares all but `clients` with `same`.
  ConfigSnapshot(const ConfigSnapshot& same);

  // Call once, before any thread sees the snapshot.
  void add_clients(const policy::OwnAddresses& own, ConfigSnapshot* predecessor,
                   const TimeSource& time = kSystemTime, const policy::LiveRuleSets& live = {});
  ClientState& state_of(const policy::Client& client) { return clients[&client - policy->clients.data()]; }

  const std::shared_ptr<const policy::Policy> policy;
  const std::shared_ptr<Broker> shared_broker;
  const std::shared_ptr<TlsClient> shared_tls_client;
  Broker& broker = *shared_broker;
  TlsClient& tls_client = *shared_tls_client;
  const std::shared_ptr<TlsServer> tls_server;      // null without a CA
  const std::shared_ptr<TlsListener> tls_listener;  // null without such a listener
  // One for each of the policy's clients, in their order, and then the issuers' callers.
  const std::shared_ptr<policy::LeaseTable> leases;  // null without a store
  std::deque<ClientState> clients;
  std::vector<IssuerState> issuers;  // in the policy's order
};

}  // namespace weir::proxy
