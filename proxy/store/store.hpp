#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "audit/log.hpp"
#include "proxy/options.hpp"

namespace weir::proxy {

// For the metrics. It may be read from any thread, and after the store has gone.
struct StoreHealth {
  std::atomic<bool> is_up = false, has_been_read = false;
  std::atomic<std::uint64_t> calls = 0, errors = 0, waits = 0, losses = 0;
};

// A gate's link to the Redis or Valkey server that it shares with other gates, on a thread of its own. It
// fills the gate's leases, and trades quarantines and revocations. Thread-safe.
class Store {
 public:
  // `on_change` is called when containment() has changed. Throws Failure for unusable settings.
  Store(const GateOptions& options, audit::Log& log, std::function<void()> on_change);
  // Gives the unused leases back, if the store can be reached.
  ~Store();

  // Waits for the first attempt to connect. Throws Failure if trying again would be of no use.
  void start();

  // What an earlier run has saved. Any change that the store knows of outranks it.
  void offer(const Containment& saved);
  // It takes effect here at once. The error says why the store does not have it yet.
  Result<> share(ContainmentChange change);
  Containment containment() const;

  // Empty while it can be reached.
  std::string failure() const;
  std::shared_ptr<const StoreHealth> health() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::proxy
