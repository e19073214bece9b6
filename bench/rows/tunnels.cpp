#include "bench/proxies.hpp"

namespace weir::bench {

void tunnels_row(const Effort& effort) {
  Scene scene(effort, Traffic::tunnel);
  const auto weir = scene.weir(), haproxy = scene.haproxy(), squid = scene.squid();
  const auto entry = [&](const Proxy& proxy, double goal = 0) {
    return Contestant{proxy.name(), [&] { return proxy.new_connections(effort.run, ping); }, goal};
  };
  compare(effort,
          {"tunnels: a new tunnel for each small opaque exchange, 16 at a time",
           columns_for("tunnel"),
           {entry(weir), entry(haproxy, 1), entry(squid)},
           "HAProxy relays TCP to a fixed upstream, with no CONNECT and no list to check: it is a floor."});
}

}  // namespace weir::bench
