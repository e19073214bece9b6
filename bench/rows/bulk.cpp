#include "bench/proxies.hpp"

namespace weir::bench {

void bulk_row(const Effort& effort) {
  Scene scene(effort, Traffic::tunnel);
  const auto weir = scene.weir(), haproxy = scene.haproxy(), squid = scene.squid();
  const auto entry = [&](const Proxy& proxy, double goal = 0) {
    const auto measure = [&] {
      auto stream = proxy.open();
      auto figures = proxy.measure([&] { return download(stream, effort.run); });
      figures.front() /= 1e6;
      return figures;
    };
    return Contestant{proxy.name(), measure, goal};
  };
  compare(effort, {"bulk: a download through one tunnel",
                   {"CPU s/GiB", "GiB a second"},
                   {entry(weir), entry(haproxy, 1), entry(squid, 2)}});
}

}  // namespace weir::bench
