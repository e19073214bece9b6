#include <fmt/core.h>

#include "bench/proxies.hpp"

namespace weir::bench {

// The origin answers 401 unless the credential was swapped in.
void inspected_row(const Effort& effort) {
  Scene scene(effort, Traffic::inspected);
  const auto weir = scene.weir(), haproxy = scene.haproxy(), nginx = scene.nginx(), squid = scene.squid();
  const auto kept = [&](const Proxy& proxy, double goal = 0) {
    return Contestant{proxy.name(), [&] { return proxy.keep_alive(effort.run); }, goal};
  };
  compare(effort, {"inspected: HTTPS with a credential swapped in, keep-alive, 64 connections, 1 KiB",
                   columns_for("request"),
                   {kept(weir), kept(haproxy, 1.25), kept(nginx), kept(squid)},
                   "Only weir also searches each response for the secret."});

  const auto request = weir.get_request();
  const auto get = [&](Stream& stream) { ask(stream, request, is_whole_page); };
  const auto fresh = [&](const Proxy& proxy) {
    return Contestant{proxy.name(), [&] { return proxy.new_connections(effort.run, get); }};
  };
  compare(effort,
          {fmt::format("inspected: a new connection for each request; TLS 1.3, {}, P-256, no resumption",
                       kTlsGroup),
           columns_for("client"),
           {fresh(weir), fresh(haproxy), fresh(nginx), fresh(squid)},
           kFloorNote});
}

}  // namespace weir::bench
