#pragma once

#include <atomic>
#include <memory>

#include "audit/journal.hpp"
#include "base/descriptor_limit.hpp"
#include "base/fair_share_limiter.hpp"
#include "base/io/task_set.hpp"
#include "base/time_source.hpp"
#include "dns/answer_memory.hpp"
#include "dns/resolver.hpp"
#include "proxy/admission/config_snapshot.hpp"
#include "proxy/admission/token_budgets.hpp"
#include "proxy/admission/waiting_flows.hpp"
#include "proxy/content/body_memory.hpp"
#include "proxy/content/canary_search.hpp"
#include "proxy/content/redirect_memory.hpp"
#include "proxy/http/client_streams.hpp"
#include "proxy/limits.hpp"
#include "proxy/packages/release_dates.hpp"
#include "proxy/upstream/connection_pool.hpp"
#include "proxy/upstream/connector.hpp"

namespace weir::proxy {

// What lasts as long as the gate, and is safe to use from every thread.
struct GateContext {
  GateContext(audit::Log& audit_log, GateOptions gate_options, const TimeSource& time_source = kSystemTime)
      : log(audit_log),
        time(time_source),
        options(std::move(gate_options)),
        limiter(std::min(descriptor_limit() / 4 * 3, limits::kSockets * options.threads)) {}

  // Three quarters of the descriptors are for clients, an eighth for the pools, and the rest for pipes,
  // the resolver and the log.
  std::size_t pool_size() const {
    return std::min(descriptor_limit() / 8 / options.threads, limits::kPooledConnections);
  }

  // The client's key in `dns_memory`. A captured one asks the resolver from one address and
  // connects from another.
  IpAddress identity_of(const Endpoint& source) const {
    return options.for_box || options.captures_one_namespace ? IpAddress() : source.address;
  }
  Process process_behind(const Endpoint& source, const Endpoint& destination, bool udp) const {
    return options.find_process ? options.find_process({{source, destination, udp}}).at(0) : Process();
  }

  audit::Log& log;
  const TimeSource& time;
  const GateOptions options;
  FairShareLimiter limiter;
  ClientStreams client_streams;
  TokenBudgets token_budgets;
  dns::Cache dns_cache;
  dns::AnswerMemory dns_memory;
  RedirectMemory redirects;
  BodyMemory body_memory;
  const std::optional<CanarySearch> canaries =
      options.canaries.empty() ? std::nullopt : std::optional(CanarySearch(options.canaries));
  ReleaseDates release_dates;
  const std::shared_ptr<std::atomic<std::size_t>> open_connections =
      std::make_shared<std::atomic<std::size_t>>();
};

// What one thread has to itself.
struct WorkerContext {
  WorkerContext(GateContext& whole, std::shared_ptr<ConfigSnapshot> first,
                std::shared_ptr<const Containment> contained)
      : gate(whole),
        config(std::move(first)),
        containment(std::move(contained)),
        journal(loop, whole.log),
        resolver(loop, whole.dns_cache, config->policy->network.resolvers, whole.options.read_resolver_file),
        pool(loop, whole.time, whole.pool_size()) {}

  GateContext& gate;
  std::shared_ptr<ConfigSnapshot> config;
  std::shared_ptr<const Containment> containment;
  BufferPool buffers;
  io::Loop loop;
  audit::Journal journal;
  dns::Resolver resolver;
  std::unique_ptr<Connector> connector = std::make_unique<TcpConnector>(loop, buffers, resolver);
  ConnectionPool pool;
  io::Link downstreams;
  WaitingFlows waiting{loop};
  bool draining = false;
  io::Signal drain_begun{loop};
  io::TaskSet detached;  // providers' work that outlives a request
};

}  // namespace weir::proxy
