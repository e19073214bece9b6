#include "proxy/gate.hpp"

#include <ifaddrs.h>

#include <mutex>

#include "base/io/listener.hpp"
#include "base/job_queue.hpp"
#include "proxy/tls/system_roots.hpp"
#include "proxy/worker_thread.hpp"

namespace weir::proxy {
namespace {

std::vector<IpAddress> interface_addresses() {
  ifaddrs* list = nullptr;
  if (::getifaddrs(&list) != 0) throw Failure(errno_error("cannot list this machine's addresses").message);
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(list, ::freeifaddrs);
  std::vector<IpAddress> addresses;
  for (const auto* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr) continue;
    if (const auto endpoint = Endpoint::from_socket_address(entry->ifa_addr))
      addresses.push_back(endpoint->address);
  }
  return addresses;
}

// Both sides of TLS set themselves up on first use, which takes milliseconds. These connections lead nowhere.
void warm_up_tls(const ConfigSnapshot& config) try {
  const auto host = policy::Host::parse("weir.invalid").value();
  config.tls_server->new_connection(host);
  if (needs_system_roots(*config.policy) || !config.policy->tls.trust.empty())
    config.shared_tls_client->new_connection(host, false);
} catch (const Failure&) {  // NOLINT(bugprone-empty-catch): the first request meets it again, and reports it
}

}  // namespace

struct Gate::State {
  State(audit::Log& log, GateOptions options) : gate(log, std::move(options)) {
    if (gate.options.store) store = std::make_unique<Store>(gate.options, log, [this] { contain(); });
  }
  ~State() { stop(); }

  void stop() {
    {
      const std::lock_guard lock(mutex);
      threads.clear();
      is_stopped = true;
    }
    store.reset();
  }

  void contain(std::optional<Containment> ordered = {}) {
    const std::lock_guard lock(mutex);
    if (is_stopped) return;
    if (ordered) local = std::move(*ordered);
    auto all = store ? store->containment() : Containment();
    all.quarantined.insert(local.quarantined.begin(), local.quarantined.end());
    all.revoked.insert(local.revoked.begin(), local.revoked.end());
    containment = std::make_shared<const Containment>(std::move(all));
    publish();
  }

  void publish() {
    for (const auto& thread : threads) thread->adopt(config, containment);
  }

  void switch_to(std::shared_ptr<ConfigSnapshot> snapshot) {
    if (config) snapshot->add_clients(own, config.get(), kSystemTime, live_rules);
    const std::lock_guard lock(mutex);
    config = std::move(snapshot);
    publish();
  }

  GateContext gate;
  std::mutex mutex;  // for what contain() uses, which the store's thread calls too
  bool is_stopped = false;
  Containment local;
  std::shared_ptr<ConfigSnapshot> config, next;
  std::shared_ptr<const Containment> containment = std::make_shared<const Containment>();
  policy::OwnAddresses own;
  policy::LiveRuleSets live_rules;
  std::vector<std::unique_ptr<WorkerThread>> threads;
  std::unique_ptr<Store> store;
  JobQueue meanwhile{1};
};

Gate::Gate(audit::Log& log, GateOptions options) : state_(std::make_unique<State>(log, std::move(options))) {}

Gate::~Gate() = default;

void Gate::prepare(std::shared_ptr<const policy::Policy> policy, FileSnapshot& files) {
  auto& state = *state_;
  state.next =
      std::make_shared<ConfigSnapshot>(std::move(policy), files, state.gate.options, state.config.get());
}

void Gate::give_secrets(const std::vector<std::string>& secrets) {
  auto& state = *state_;
  for (std::size_t index = 0; index < secrets.size(); ++index)
    state.next->broker.set_secret(index, secrets[index]);
  if (!state.config) return;
  state.own.addresses = interface_addresses();
  state.next->tls_client.take_over_from(state.config->tls_client);
}

void Gate::activate() {
  state_->switch_to(std::move(state_->next));
}

void Gate::set_live_rules(policy::LiveRuleSets rules) {
  state_->live_rules = std::move(rules);
  if (!state_->threads.empty()) state_->switch_to(std::make_shared<ConfigSnapshot>(*state_->config));
}

void Gate::resolve(const Resolution& resolution) {
  for (const auto& thread : state_->threads) thread->resolve(resolution);
}

void Gate::refresh_secret(std::size_t index, const std::string& secret) {
  state_->config->broker.set_secret(index, secret);
}

std::vector<policy::Variable> Gate::placeholders() const {
  return state_->config->broker.placeholders();
}

std::vector<policy::Variable> Gate::decoys() const {
  return state_->config->broker.decoys();
}

std::string Gate::extra_roots_pem() const {
  const auto& config = *state_->config;
  // The gate's own comes first, since a browser's store may have no room for all.
  return (config.tls_server ? config.tls_server->authority().certificate_pem() : "") +
         config.tls_client.extra_roots_pem();
}

void Gate::start(Listeners listeners) {  // NOLINT(*-value-param): it takes them over
  auto& state = *state_;
  state.own.listeners = state.gate.options.other_listeners;
  if (!state.gate.options.for_box) {
    for (const auto* group :
         {&listeners.proxy, &listeners.proxy_tls, &listeners.capture, &listeners.dns_tcp}) {
      for (const auto& socket : *group)
        state.own.listeners.push_back(io::local_endpoint(socket.get()).value());
    }
  }
  state.own.addresses = interface_addresses();
  state.config->add_clients(state.own, nullptr, kSystemTime, state.live_rules);
  if (state.store) {
    state.contain();
    state.store->start();
  }
  const std::lock_guard lock(state.mutex);
  for (unsigned count = 0; count < state.gate.options.threads; ++count) {
    state.threads.push_back(
        std::make_unique<WorkerThread>(state.gate, state.config, state.containment, listeners));
  }
  if (state.gate.options.for_box && state.config->policy->needs_inspection)
    state.meanwhile.post([config = state.config] { warm_up_tls(*config); });
}

void Gate::contain(Containment containment) {
  state_->contain(std::move(containment));
}

Store* Gate::store() const {
  return state_->store.get();
}

std::shared_ptr<const Containment> Gate::containment() const {
  const std::lock_guard lock(state_->mutex);
  return state_->containment;
}

std::shared_ptr<const std::atomic<std::size_t>> Gate::connection_count() const {
  return state_->gate.open_connections;
}

std::vector<OpenFlow> Gate::open_flows() const {
  std::vector<OpenFlow> all;
  for (const auto& thread : state_->threads) thread->list_flows(all);
  return all;
}

std::vector<std::pair<std::string, policy::Budget::Use>> Gate::budgets() const {
  std::vector<std::pair<std::string, policy::Budget::Use>> all;
  const auto& config = *state_->config;
  for (const auto& state : config.clients) {
    if (state.client.name.empty() && config.policy->names_clients && !state_->gate.options.for_box) continue;
    for (auto& use : state.budget.uses()) all.emplace_back(state.client.name, std::move(use));
  }
  return all;
}

void Gate::drain() {
  for (const auto& thread : state_->threads) thread->drain();
}

void Gate::stop() {
  state_->stop();
}

}  // namespace weir::proxy
