#pragma once

#include <memory>
#include <optional>
#include <string>

#include "audit/journal.hpp"
#include "dns/answer_memory.hpp"
#include "dns/resolver.hpp"
#include "policy/address_check.hpp"
#include "policy/budget.hpp"
#include "proxy/credentials/broker.hpp"
#include "proxy/door/origin_pool.hpp"
#include "proxy/door/redirect_memory.hpp"
#include "proxy/gate.hpp"
#include "proxy/tls/contexts.hpp"

// What a connection can reach, by how widely it is shared: the gate, a thread, a client, itself.
namespace weir::proxy {

// One client of the policy, and what it has used.
struct Account {
  Account(const policy::Client& rules, policy::OwnAddresses own)
      : client(rules), address_check(rules, std::move(own)), budget(rules.limits) {}

  const policy::Client& client;
  const policy::AddressCheck address_check;
  policy::Budget budget;
};

// Safe to use from every thread.
struct Shared {
  Shared(std::shared_ptr<const policy::Policy> loaded, audit::Log& audit_log, Gate::Options gate_options);

  // A box asks the resolver from one address and connects from another.
  IpAddress identity_of(const Endpoint& source) const {
    return options.for_box ? IpAddress() : source.address;
  }
  Process process_behind(const Endpoint& source, const Endpoint& destination, bool udp) const;

  const std::shared_ptr<const policy::Policy> policy;
  audit::Log& log;
  const Gate::Options options;
  Broker broker;
  TlsClient tls_client;
  std::unique_ptr<TlsServer> tls_server;  // null without a CA
  dns::Cache dns_cache;
  dns::AnswerMemory dns_memory;
  RedirectMemory redirects;
  std::shared_ptr<Account> account;  // null where the policy names its clients
};

// One thread's.
struct Worker {
  explicit Worker(Shared& gate)
      : shared(gate),
        journal(loop, gate.log),
        resolver(loop, gate.dns_cache, gate.policy->network.resolvers),
        pool(loop) {}

  Shared& shared;
  Spares spares;
  io::Loop loop;
  audit::Journal journal;
  dns::Resolver resolver;
  OriginPool pool;
};

// Who is at the other end of one connection.
struct Caller {
  Worker& worker;
  Account* account = nullptr;  // null for a stranger
  Endpoint source;
  audit::Via via = audit::Via::http;
  Process process;
  bool connection_counted = false;
  // A tunnel counts as one request. If requests then show inside it, the first is that one.
  bool request_counted = false;

  const policy::Timeouts& timeouts() const { return worker.shared.policy->network.timeouts; }
  // A record that says who asked.
  audit::Record record(audit::Event event) const;
};

}  // namespace weir::proxy
