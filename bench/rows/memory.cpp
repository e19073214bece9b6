#include <fmt/core.h>

#include "bench/proxies.hpp"

namespace weir::bench {
namespace {

double resident_kib(const Proxy& proxy) {
  long sum = 0;
  for (const pid_t pid : with_gate(proxy.pid())) sum += lab::memory_kib(pid, "VmRSS");
  return static_cast<double>(sum);
}

void add_idle_tunnels(const Proxy& proxy, std::vector<Stream>& tunnels, int count) {
  while (count-- > 0) ping(tunnels.emplace_back(proxy.open()));
}

// After one exchange, so that whatever is set up on first use counts.
Figures idle_mib(const Proxy& proxy) {
  std::vector<Stream> tunnels;
  add_idle_tunnels(proxy, tunnels, 1);
  long own = 0;
  for (const pid_t pid : with_gate(proxy.pid())) own += lab::memory_kib(pid, "RssAnon");
  return {resident_kib(proxy) / 1024, static_cast<double>(own) / 1024};
}

Figures kib_for_each_tunnel(const Proxy& proxy, int count) {
  std::vector<Stream> tunnels;
  add_idle_tunnels(proxy, tunnels, 1);
  const auto before = resident_kib(proxy);
  add_idle_tunnels(proxy, tunnels, count);
  const auto after = resident_kib(proxy);
  for (auto& tunnel : tunnels) ping(tunnel);  // none was dropped to save room
  return {(after - before) / count};
}

}  // namespace

// Every measurement has a fresh process, since none gives memory back.
void memory_row(const Effort& effort) {
  Scene scene(effort, Traffic::tunnel);
  const int count = effort.quick ? 500 : 5000;
  compare(effort.in_at_most(3), {fmt::format("memory: each of {} idle tunnels", count),
                                 {"resident KiB"},
                                 {{"weir", [&] { return kib_for_each_tunnel(scene.weir(), count); }},
                                  {"HAProxy", [&] { return kib_for_each_tunnel(scene.haproxy(), count); }, 1},
                                  {"Squid", [&] { return kib_for_each_tunnel(scene.squid(), count); }}},
                                 "The goal is 2 KiB. The kernel's memory for the sockets is not counted."});
  compare(effort.in_at_most(3), {"memory: an idle server",
                                 {"resident MiB", "not from files"},
                                 {{"weir", [&] { return idle_mib(scene.weir()); }},
                                  {"HAProxy", [&] { return idle_mib(scene.haproxy()); }, 1},
                                  {"Squid", [&] { return idle_mib(scene.squid()); }}}});
}

}  // namespace weir::bench
