#include "proxy/gate.hpp"

#include <ifaddrs.h>

#include "base/io/listener.hpp"
#include "proxy/tls/box_trust.hpp"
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

std::vector<Endpoint> tcp_endpoints(const Listeners& listeners) {
  std::vector<Endpoint> endpoints;
  for (const auto* group : {&listeners.proxy, &listeners.capture, &listeners.dns_tcp}) {
    for (const auto& socket : *group) endpoints.push_back(io::local_endpoint(socket.get()).value());
  }
  return endpoints;
}

}  // namespace

struct Gate::State {
  Shared shared;
  std::vector<std::unique_ptr<WorkerThread>> threads;
};

Gate::Gate(std::shared_ptr<const policy::Policy> policy, audit::Log& log, Options options)
    : state_(new State{Shared(std::move(policy), log, std::move(options)), {}}) {}

Gate::~Gate() = default;

Provisions Gate::provisions() const {
  const auto& shared = state_->shared;
  Provisions provisions{shared.broker.placeholders(), {}};
  auto roots = shared.tls_client.extra_roots_pem();
  if (shared.tls_server) roots += shared.tls_server->authority().certificate_pem();
  if (!roots.empty()) provide_trust(provisions, roots);
  return provisions;
}

void Gate::start(Listeners listeners) {  // NOLINT(*-value-param): it takes them over
  auto& shared = state_->shared;
  policy::OwnAddresses own{interface_addresses(), {}};
  if (!shared.options.for_box) own.listeners = tcp_endpoints(listeners);
  if (shared.options.for_box || !shared.policy->names_clients) {
    shared.account = std::make_shared<Account>(shared.policy->default_client(), std::move(own));
  }
  for (unsigned count = 0; count < shared.options.threads; ++count) {
    state_->threads.push_back(std::make_unique<WorkerThread>(shared, listeners));
  }
}

void Gate::stop() {
  state_->threads.clear();
}

}  // namespace weir::proxy
