// Replicas that share nothing, behind a real balancer.
#include <fmt/core.h>

#include <csignal>
#include <set>

#include "tests/e2e/shared/fixture.hpp"
#include "tests/lab/peers.hpp"

namespace weir::lab {
namespace {

constexpr const char* kBalancer = R"(
listen gates
  mode tcp
  bind 10.4.0.1:3128
  source 10.5.0.1
  balance roundrobin
  retries 2
  option redispatch 1
  timeout connect 5s
  timeout client 1m
  timeout server 1m
  server first {} send-proxy-v2
  server second {} send-proxy-v2
)";

TEST_F(SharedGate, TwoGatesServeOneTokenAndTheirLogsAccountForEveryRequestThoughOneIsKilled) {
  if (!has_peer("haproxy")) GTEST_SKIP() << "HAProxy is not in build/peers; ./dev test puts it there";
  const auto text = policy(kAllowSite, tokens_section() + "clients: {alice: {}}");
  Serve first(text, {"--proxy-protocol", "10.5.0.1/32"}), second(text, {"--proxy-protocol", "10.5.0.1/32"});
  const auto configuration = fmt::format(fmt::runtime(kBalancer), first.address(), second.address());
  const Process balancer(peer("haproxy") + Words{"-db", "-f", folder_.write("haproxy.cfg", configuration)});
  ASSERT_TRUE(eventually([] { return contains(read_text("/proc/net/tcp"), "0100040A:0C38"); }))
      << balancer.so_far();

  constexpr std::size_t kRequests = 300;
  Process load({"curl", "-s", "--parallel", "--parallel-immediate", "--parallel-max", "8", "--proxy",
                "10.4.0.1:3128", "--proxy-user", "weir:" + token("alice"),
                fmt::format("http://site.example/[1-{}]", kRequests)});
  ASSERT_TRUE(eventually([&] { return contains(first.log().text(), R"("event":"end")"); }));
  first.process().signal(SIGKILL);
  first.stop();
  load.wait();
  second.stop();

  const auto listed = run_weir({"log", "--json", first.log().path(), second.log().path()});
  std::set<std::string> recorded, gates;
  for (const auto& record : Json::parse_lines(listed.out)) {
    if (!record.matches({{"event", "request"}, {"decision", "allow"}, {"client", "alice"}})) continue;
    recorded.insert(record["path"].text());
    gates.insert(record["run"].text());
  }
  EXPECT_EQ(gates.size(), 2U) << listed;
  const auto seen = site_.requests();
  EXPECT_GE(seen.size(), kRequests - 16) << "only the requests in flight may be lost";
  for (const auto& request : seen) EXPECT_TRUE(recorded.contains(request.target)) << request.target;
}

}  // namespace
}  // namespace weir::lab
