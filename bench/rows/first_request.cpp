#include <fmt/core.h>

#include <atomic>

#include "base/text.hpp"
#include "bench/wall_time.hpp"
#include "tests/lab/dns_server.hpp"
#include "tests/lab/origin.hpp"
#include "tests/lab/weir.hpp"

namespace weir::bench {

// Each request is a new curl, which trusts one CA and times itself. The gate finds the origin's CA among all
// of the machine's.
void first_request_row(const Effort& effort) {
  constexpr int kRequests = 6;
  lab::DnsServer dns;
  dns.add("site.example", "203.0.113.10");
  const lab::Authority authority;
  std::atomic<bool> closes = false;
  const lab::HttpOrigin origin(
      "203.0.113.10:443",
      [&](const lab::Message&) { return lab::response(200, "page", closes ? "Connection: close\r\n" : ""); },
      authority.issue({"site.example"}));
  const lab::TempDir folder;
  const auto policy = folder.write("policy.yaml", lab::policy("allow: [GET site.example]"));
  const auto script = fmt::format(
      "for n in $(seq {}); do curl -sSf -o /dev/null -w '%{{time_total}} ' --cacert $NODE_EXTRA_CA_CERTS "
      "https://site.example/ || exit; done > times",
      kRequests);

  const auto measure = [&](bool origin_closes) {
    closes = origin_closes;
    wall_seconds(effort,
                 {"env", "CURL_CA_BUNDLE=" + authority.root().certificate, lab::weir_path(), "run", "-p",
                  policy, "--write", ".", "--", "sh", "-c", script},
                 folder.path());
    const auto text = folder.read("times");
    std::vector<double> times;
    for (const auto word : split(trim(text), ' ')) times.push_back(std::stod(std::string(word)) * 1e3);
    const auto later = percentile({times.begin() + 1, times.end()}, 0.5);
    return Figures{times.front(), later, times.front() - later};
  };
  compare(effort, {"first_request: the first inspected request of a run, and later ones on new connections",
                   {"first ms", "later ms", "added ms"},
                   {{"origin keeps alive", [&] { return measure(false); }},
                    {"origin closes", [&] { return measure(true); }}},
                   "The goal is at most 5 ms. If the origin keeps alive, only the first request has a "
                   "handshake with it."});
}

}  // namespace weir::bench
