#include <sys/socket.h>

#include "base/ip_address.hpp"
#include "bench/proxies.hpp"
#include "tests/lab/connection.hpp"
#include "tests/lab/dns_messages.hpp"

namespace weir::bench {
namespace {

constexpr std::size_t kAskers = 64;

bool has_the_address(std::string_view answer) {
  static const auto origin = *IpAddress::parse(kOriginAddress);
  if (!answer.ends_with(origin.wire())) throw Failure("a DNS answer lacks the origin's address");
  return true;
}

Figures ask_from_cache(const Proxy& resolver, Duration time) {
  const auto query = lab::dns_query(1, kHost);
  std::vector<Stream> askers;
  while (askers.size() < kAskers) askers.emplace_back(lab::connected_socket(resolver.address(), SOCK_DGRAM));
  ask(askers.front(), query, has_the_address);
  return resolver.measure([&] { return ask_on_all(askers, query, has_the_address, time); });
}

}  // namespace

void dns_row(const Effort& effort) {
  Scene scene(effort, Traffic::dns);
  const auto weir = scene.weir(), unbound = scene.unbound();
  compare(effort, {"dns: answers from the cache, logged, 64 askers",
                   columns_for("query"),
                   {{weir.name(), [&] { return ask_from_cache(weir, effort.run); }},
                    {unbound.name(), [&] { return ask_from_cache(unbound, effort.run); }, 1.5}}});
}

}  // namespace weir::bench
