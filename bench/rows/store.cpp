#include "bench/proxies.hpp"
#include "tests/lab/peers.hpp"

namespace weir::bench {

// Every request is charged to three budgets, so that each gate does all the counting that it can. The figure
// includes the store's thread, which shares the gate's core. Redis shares the load's.
void store_row(const Effort& effort) {
  const std::string address = "10.6.0.1:6379";
  const lab::TempDir folder;
  const auto redis = lab::start_redis_server(address, folder.path());
  Scene scene(effort, Traffic::http);
  const auto budgeted = Scene::weir_policy(Traffic::http) +
                        "limits: {requests: 1000000000, upload: 1000GiB, download: 1000GiB, window: 1h}\n";
  const auto shared = scene.weir_with(budgeted, kUsualRules, 1, {"--store", "redis://" + address});
  const auto alone = scene.weir_with(budgeted), unlimited = scene.weir();
  const auto entry = [&](const std::string& name, const Proxy& proxy, double goal = 0) {
    return Contestant{name, [&] { return proxy.keep_alive(effort.run); }, goal};
  };
  compare(effort, {"store: plain HTTP, keep-alive, 64 connections, 1 KiB, three budgets",
                   columns_for("request"),
                   {entry("weir, with a store", shared), entry("weir, without", alone, 0.9),
                    entry("weir, with no budget", unlimited)}});
}

}  // namespace weir::bench
