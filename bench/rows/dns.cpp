#include <fmt/core.h>
#include <sys/socket.h>

#include "base/ip_address.hpp"
#include "bench/proxies.hpp"
#include "tests/lab/connection.hpp"
#include "tests/lab/dns_messages.hpp"

namespace weir::bench {
namespace {

constexpr int kAskedNames = 100;

std::string asked_name(int number) {
  return fmt::format("name-{}.{}", number, kHost);
}

// dnsperf looks only at the code of a reply, so this checks the addresses.
void fill_cache(const Proxy& resolver) {
  Stream asker(lab::connected_socket(resolver.address(), SOCK_DGRAM));
  for (int number = 0; number < kAskedNames; ++number) {
    ask(asker, lab::dns_query(1, asked_name(number)), [](std::string_view answer) {
      const auto origin = *IpAddress::parse(kOriginAddress);
      if (!answer.ends_with(origin.wire())) throw Failure("a DNS answer lacks the origin's address");
      return true;
    });
  }
}

Load run_dnsperf(const Proxy& resolver, const std::string& names, int sockets, Duration time) {
  const auto server = Endpoint::parse(resolver.address()).value();
  const auto report = lab::output_of({"dnsperf", "-s", server.address.to_string(), "-p",
                                      std::to_string(server.port), "-d", names, "-c", std::to_string(sockets),
                                      "-l", fmt::format("{}", std::chrono::duration<double>(time).count())});
  const auto figure = [&](std::string_view label) {
    const auto at = report.find(label);
    if (at == std::string::npos) throw Failure("dnsperf has reported no answers:\n" + report);
    return std::stod(report.substr(at + label.size()));
  };
  if (figure("NOERROR") != figure("Queries sent:")) throw Failure("not every query was answered:\n" + report);
  return {figure("NOERROR"), figure("Run time (s):"), figure("Average Latency (s):") * 1e3};
}

}  // namespace

void dns_row(const Effort& effort) {
  Scene scene(effort, Traffic::dns);
  const auto weir = scene.weir(), unbound = scene.unbound();
  fill_cache(weir);
  fill_cache(unbound);
  std::string questions;
  for (int number = 0; number < kAskedNames; ++number) questions += asked_name(number) + " A\n";
  const lab::TempDir folder;
  const auto names = folder.write("names", questions);
  const auto compare_with = [&](int sockets, const std::string& title, double goal) {
    const auto from_cache = [&](const Proxy& resolver) {
      return resolver.measure([&] { return run_dnsperf(resolver, names, sockets, effort.run); });
    };
    compare(effort, {title,
                     {"CPU us/query", "each second", "mean ms"},
                     {{weir.name(), [&] { return from_cache(weir); }},
                      {unbound.name(), [&] { return from_cache(unbound); }, goal}}});
  };
  compare_with(1, "dns: answers from the cache, logged, to dnsperf with 100 names below a wildcard rule",
               1.5);
  compare_with(64, "dns: the same from 64 sockets, whose replies cannot be sent as one", 0);
}

}  // namespace weir::bench
