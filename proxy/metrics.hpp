#pragma once

#include <memory>

#include "audit/log.hpp"
#include "base/fd.hpp"
#include "proxy/store/store.hpp"

namespace weir::proxy {

// Serves /metrics for Prometheus, /healthz and /readyz, on a thread of its own. It only reads, and
// its labels come from fixed lists, so no client can add a series.
class Metrics {
 public:
  // Observes `log`, so construct it before the gate starts and destroy it after the last record.
  Metrics(Fd listener, audit::Log& log, std::shared_ptr<const std::atomic<std::size_t>> connections,
          std::shared_ptr<const StoreHealth> store = {});
  ~Metrics();

  // /readyz says yes while this is set, the log can be written and any store has been read once.
  void set_ready(bool ready);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::proxy
