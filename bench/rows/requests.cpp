#include "bench/proxies.hpp"

namespace weir::bench {

void requests_row(const Effort& effort) {
  Scene scene(effort, Traffic::http);
  const auto weir = scene.weir(), haproxy = scene.haproxy(), nginx = scene.nginx(), squid = scene.squid();
  const auto entry = [&](const Proxy& proxy, double goal = 0) {
    return Contestant{proxy.name(), [&] { return proxy.keep_alive(effort.run); }, goal};
  };
  compare(effort, {"requests: plain HTTP, keep-alive, 64 connections, 1 KiB",
                   columns_for("request"),
                   {entry(weir), entry(haproxy, 1.15), entry(nginx, 1), entry(squid, 2)},
                   kFloorNote});
}

}  // namespace weir::bench
