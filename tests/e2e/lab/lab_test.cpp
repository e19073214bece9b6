// The lab's own tests: what the other suites conclude from silence or from a count rests on these.
#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "base/result.hpp"
#include "tests/lab/dns_server.hpp"
#include "tests/lab/origin.hpp"
#include "tests/lab/weir.hpp"

namespace weir::lab {
namespace {

TEST(Lab, HasNoLinkThatIsUpButLoopbackAndNoDefaultRoute) {
  const auto links = Json::parse(output_of({"ip", "-json", "link", "show", "up"}));
  EXPECT_EQ(std::ranges::count_if(links.items(), [](const Json& link) { return link.has("ifname"); }), 1);
  EXPECT_FALSE(contains(output_of({"ip", "route", "show", "table", "all"}), "default"));
}

TEST(Lab, GivesTheProgramsOfAnOrdinaryUserNoCapabilities) {
  const auto status = output_of({"cat", "/proc/self/status"});
  EXPECT_EQ(contains(status, "CapEff:\t0000000000000000"), ::geteuid() != 0) << status;
}

TEST(Lab, ServesEveryClassOfAddressByNameAndRemembersWhoCame) {
  DnsServer dns;
  for (const std::string address :
       {"203.0.113.9", "2001:db8::9", "10.1.2.3", "fd00:77::9", "169.254.77.77"}) {
    const HttpOrigin origin((contains(address, ":") ? '[' + address + ']' : address) + ":80");
    dns.remove("a.example");
    dns.add("a.example", address);
    EXPECT_EQ(origin.connections(), 0);
    EXPECT_EQ(output_of({"curl", "-sS", "http://a.example/x"}), HttpOrigin::kGreeting);
    EXPECT_EQ(origin.connections(), 1);
    EXPECT_EQ(origin.requests().at(0).target, "/x");
  }
  EXPECT_GE(dns.count("a.example"), 5);
}

TEST(Lab, HasAnAuthorityThatClientsTrustOnlyWhenToldTo) {
  const Authority authority;
  const HttpOrigin origin("203.0.113.9:443", {}, authority.issue({"a.example"}));
  Connection trusting(origin.address());
  trusting.start_tls("a.example", authority.root().certificate);
  EXPECT_EQ(round_trip(trusting, request("GET /", "a.example")).body, HttpOrigin::kGreeting);
  EXPECT_THROW(Connection(origin.address()).start_tls("a.example", Authority().root().certificate), Failure);
  EXPECT_THROW(Connection(origin.address()).start_tls("b.example", authority.root().certificate), Failure);
}

TEST(Lab, RunsProgramsWithPipesOrATerminalAndATimeLimit) {
  const auto input = noise(1 << 20);
  const auto outcome = run(shell("cat; echo $A >&2; exit 3"), {.env = {"A=b"}, .input = input});
  EXPECT_TRUE(outcome.out == input);
  EXPECT_EQ(outcome.err, "b\n");
  EXPECT_EQ(outcome.code, 3);
  EXPECT_EQ(run({"stty", "size"}, {.pty = true}).out, "24 80\r\n");
  EXPECT_THROW(run({"sleep", "10"}, {.limit = Duration(20)}), Failure);
}

TEST(Lab, FailsATestWhoseProgramPrintsASanitizerReport) {
  EXPECT_NONFATAL_FAILURE(run(shell("echo ERROR: AddressSanitizer >&2")), "a sanitizer reported");
}

}  // namespace
}  // namespace weir::lab
