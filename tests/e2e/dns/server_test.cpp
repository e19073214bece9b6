#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/socket.h>

#include <set>

#include "tests/lab/connection.hpp"
#include "tests/lab/dns_messages.hpp"
#include "tests/lab/dns_server.hpp"
#include "tests/lab/http.hpp"
#include "tests/lab/origin.hpp"
#include "tests/lab/weir.hpp"

namespace weir::lab {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

struct Resolver : testing::Test {
  Resolver() { upstream.add("a.example", "203.0.113.1"); }

  void start(std::string_view network, std::string_view rest = {},
             const Words& flags = {"--dns", "127.0.0.1:0"}) {
    gate.emplace(policy(network, rest), flags);
    address = gate->dns_address();
  }

  std::string dig(const Words& words, const std::string& server = "127.0.0.1") const {
    return output_of(
        Words{"dig", "+tries=1", "+time=20", "-p", address.substr(address.rfind(':') + 1), "@" + server} +
        words);
  }

  // "NOERROR 203.0.113.1"
  std::string ask(const std::string& name, const std::string& type = "A") const {
    const auto text = dig({name, type, "+noall", "+comments", "+answer"});
    const auto status = text.find("status: ") + 8;
    auto result = text.substr(status, text.find(',', status) - status);
    for (auto at = text.find("IN\t" + type + "\t"); at != std::string::npos;
         at = text.find("IN\t" + type + "\t", at)) {
      at += type.size() + 4;
      result += " " + text.substr(at, text.find('\n', at) - at);
    }
    return result;
  }

  DnsServer upstream;
  std::optional<Serve> gate;
  std::string address;
};

TEST_F(Resolver, AnswersAnAllowedNameAndNeverSendsADeniedOneUpstream) {
  upstream.add("secret.b.example", "203.0.113.2");
  start("allow: [a.example]");
  EXPECT_EQ(ask("a.example"), "NOERROR 203.0.113.1");
  for (const char* transport : {"+notcp", "+tcp"}) {
    const auto denied = dig({transport, "secret.b.example"});
    EXPECT_TRUE(contains(denied, "status: NXDOMAIN")) << denied;
    EXPECT_TRUE(contains(denied, "EDE: 15 (Blocked): (weir: not-allowed")) << denied;
    EXPECT_TRUE(contains(denied, "--allow secret.b.example")) << denied;
  }
  EXPECT_EQ(upstream.count("secret"), 0);
  gate->log().await(
      {{"event", "dns"}, {"via", "dns"}, {"decision", "allow"}, {"host", "a.example"}, {"type", "A"}});
  gate->log().await({{"decision", "deny"}, {"reason", "not-allowed"}, {"host", "secret.b.example"}});
}

TEST_F(Resolver, RepeatsTheCaseOfAQueryAndSendsUpstreamOnlyTheCanonicalName) {
  start("allow: [a.example]");
  EXPECT_TRUE(contains(dig({"A.eXaMpLe", "+ednsopt=65001:736563726574", "+noall", "+answer"}), "A.eXaMpLe."));
  ASSERT_EQ(upstream.queries().size(), 1U);
  EXPECT_EQ(upstream.queries()[0].name, "a.example");
  EXPECT_FALSE(contains(upstream.queries()[0].wire, "secret"));
}

TEST_F(Resolver, LetsASearchListGoOnToTheAllowedName) {
  start("allow: [a.example]");
  const auto text = dig({"a.example", "+search", "+domain=corp.example", "+ndots=5", "+showsearch"});
  EXPECT_LT(text.find("status: NXDOMAIN"), text.find("203.0.113.1")) << text;
  EXPECT_TRUE(contains(text, "203.0.113.1"));
  EXPECT_EQ(upstream.count("corp"), 0);
}

TEST_F(Resolver, AnswersAaaaWithNoRecordsWhenTheNameHasNoUsableIpv6) {
  upstream.add("ula.example", "203.0.113.2");
  upstream.add("ula.example", "fd00:77::2");
  start("allow: [a.example, ula.example, gone.example]");
  EXPECT_EQ(ask("a.example", "AAAA"), "NOERROR");
  EXPECT_EQ(ask("ula.example", "AAAA"), "NOERROR");
  EXPECT_EQ(ask("ula.example"), "NOERROR 203.0.113.2");
  EXPECT_EQ(ask("gone.example"), "NXDOMAIN");
}

TEST_F(Resolver, DropsAddressesThatThePolicyDoesNotOpen) {
  for (const char* name : {"mixed.example", "db.example"}) {
    for (const char* one : {"10.1.0.5", "169.254.77.77"}) upstream.add(name, one);
  }
  upstream.add("mixed.example", "203.0.113.2");
  upstream.add("link.example", kLinkLocal);
  start("allow: [mixed.example, link.example, {rule: db.example, addresses: [10.1.0.0/16]}]");
  EXPECT_EQ(ask("mixed.example"), "NOERROR 203.0.113.2");
  EXPECT_EQ(ask("db.example"), "NOERROR 10.1.0.5");
  for (int cached = 0; cached < 2; ++cached) EXPECT_FALSE(contains(dig({"link.example"}), kLinkLocal));
  gate->log().await(
      {{"host", "link.example"}, {"reason", "metadata"}, {"alert", "true"}, {"address", "169.254.77.77"}});
}

TEST_F(Resolver, FlattensCnamesUnlessOneIsDenied) {
  upstream.add("cdn.example", "203.0.113.7");
  upstream.add_alias("good.example", "cdn.example");
  upstream.add_alias("bad.example", "tracker.example");
  upstream.add_alias("tracker.example", "cdn.example");
  start("allow: [good.example, bad.example]\ndeny: [tracker.example]");
  EXPECT_EQ(ask("good.example"), "NOERROR 203.0.113.7");
  EXPECT_FALSE(contains(dig({"good.example"}), "cdn"));
  EXPECT_EQ(ask("bad.example"), "NXDOMAIN");
  gate->log().await({{"host", "bad.example"}, {"reason", "deny-rule"}});
}

TEST_F(Resolver, AnswersOtherTypesOnlyWhereARuleListsThem) {
  for (const char* name : {"a.example", "listed.example"}) upstream.add_record(name, DnsServer::kTxt, "\2hi");
  start("allow: [a.example, {rule: listed.example, records: [TXT]}]");
  EXPECT_EQ(ask("listed.example", "TXT"), "NOERROR \"hi\"");
  EXPECT_EQ(ask("a.example", "TXT"), "NOERROR");
  EXPECT_EQ(ask("a.example", "TYPE0"), "NOERROR");
  EXPECT_EQ(upstream.count("a.example"), 0);
}

TEST_F(Resolver, TruncatesALargeAnswerAndGivesItWholeOverTcp) {
  for (int i = 1; i <= 100; ++i) upstream.add("big.example", fmt::format("203.0.113.{}", i));
  start("allow: [big.example]");
  for (const char* size : {"+noedns", "+bufsize=4096"}) {
    EXPECT_TRUE(contains(dig({"big.example", size, "+ignore"}), "flags: qr tc rd ra; QUERY: 1, ANSWER: 0"));
  }
  EXPECT_TRUE(contains(dig({"big.example"}), "ANSWER: 100"));
}

TEST_F(Resolver, ChecksTheNewAddressOfANameAfterItsTtl) {
  upstream.add("moving.example", "203.0.113.2", 1);
  start("allow: [moving.example]");
  EXPECT_EQ(ask("moving.example"), "NOERROR 203.0.113.2");
  for (const auto& move : {std::pair{"203.0.113.3", "NOERROR 203.0.113.3"}, {"10.1.0.5", "NOERROR"}}) {
    upstream.remove("moving.example");
    upstream.add("moving.example", move.first, 1);
    EXPECT_TRUE(eventually([&] { return ask("moving.example") == move.second; }));
  }
  gate->log().await({{"reason", "private-address"}, {"address", "10.1.0.5"}});
}

TEST_F(Resolver, SharesItsCacheAndItsBudgetOfNamesWithTheProxy) {
  const HttpOrigin origin("203.0.113.1:80");
  upstream.add("*.a.example", "203.0.113.1");
  start("allow: [.a.example]", "limits: {dns_names: 2}");
  Connection proxy(gate->address());
  EXPECT_EQ(round_trip(proxy, request("GET http://one.a.example/", "one.a.example")).status, 200);
  const int asked = upstream.count("one");
  EXPECT_EQ(ask("one.a.example"), "NOERROR 203.0.113.1");
  EXPECT_EQ(upstream.count("one"), asked);
  EXPECT_EQ(ask("two.a.example"), "NOERROR 203.0.113.1");
  EXPECT_EQ(ask("three.a.example"), "NXDOMAIN");
  EXPECT_EQ(ask("two.a.example", "AAAA"), "NOERROR");
  EXPECT_EQ(upstream.count("three"), 0);
  gate->log().await({{"event", "limit"}, {"limit", "dns_names"}, {"alert", "true"}});
  gate->log().await({{"host", "three.a.example"}, {"decision", "deny"}, {"reason", "budget"}});
}

TEST_F(Resolver, SendsNothingUpstreamAndAnswersNothingWhileTheLogCannotBeWritten) {
  const TempDir folder;
  upstream.add("b.example", "203.0.113.2");
  start("allow: [a.example, b.example]", {},
        {"--dns", "127.0.0.1:0", "--log", folder.make_folder("logs") + "/log"});
  EXPECT_EQ(ask("a.example"), "NOERROR 203.0.113.1");
  output_of({"rm", folder / "logs/log"});
  folder.make_folder("logs/log");
  EXPECT_EQ(ask("a.example"), "SERVFAIL");
  EXPECT_EQ(ask("b.example"), "SERVFAIL");
  EXPECT_TRUE(contains(dig({"+tcp", "b.example"}), "log-unavailable"));
  EXPECT_EQ(upstream.count("b.example"), 0);
  output_of({"rmdir", folder / "logs/log"});
  EXPECT_EQ(ask("b.example"), "NOERROR 203.0.113.2");
  gate->log().await({{"event", "gap"}, {"refused", "3"}});
  gate.reset();
}

TEST_F(Resolver, RecordsAQueryBeforeItsAnswerComesAndServesOthersMeanwhile) {
  upstream.set_fault("slow.example", {.silent = true});
  upstream.set_fault("broken.example", {.rcode = 2});
  start("allow: [a.example, slow.example, broken.example]");
  Connection waiting(connected_socket(address, SOCK_DGRAM));
  waiting.send(dns_query(1, "slow.example"));
  ASSERT_TRUE(eventually([&] { return upstream.count("slow") > 0; }));
  EXPECT_EQ(gate->log().all({{"host", "slow.example"}, {"decision", "allow"}}).size(), 1U);
  EXPECT_EQ(ask("a.example"), "NOERROR 203.0.113.1");
  EXPECT_EQ(ask("broken.example"), "SERVFAIL");
  EXPECT_TRUE(gate->log().await_end(gate->log().await({{"host", "broken.example"}})).has("error"));
}

TEST_F(Resolver, AnswersEachQueryOfABurstWithOneUpstreamQuery) {
  upstream.set_fault("a.example", {.delay = 100ms});
  start("allow: [a.example]");
  Connection client(connected_socket(address, SOCK_DGRAM));
  for (int id = 0; id < 100; ++id) client.send(dns_query(id, id % 2 == 0 ? "a.example" : "b.example"));
  std::set<int> answered;
  while (answered.size() < 100) {
    const auto reply = client.read_some();
    EXPECT_EQ(rcode_of(reply), id_of(reply) % 2 == 0 ? 0 : 3);
    answered.insert(id_of(reply));
  }
  EXPECT_EQ(upstream.count("a.example"), 1);
  EXPECT_EQ(gate->log().all({{"decision", "allow"}}).size(), 50U);
}

TEST_F(Resolver, ReadsPipelinedTcpQueriesHoweverTheyAreSplit) {
  start("allow: [a.example]");
  const auto bytes = framed(dns_query(1, "a.example")) + framed(dns_query(2, "b.example"));
  for (std::size_t split = 1; split < bytes.size(); ++split) {
    Connection client(address);
    client.send(bytes.substr(0, split));
    ::usleep(2000);
    client.send(bytes.substr(split));
    client.shut_write();
    for (const int rcode : {0, 3}) EXPECT_EQ(rcode_of(client.read(id_of(client.read(2)))), rcode) << split;
    EXPECT_TRUE(client.at_end());
  }
}

TEST_F(Resolver, RecordsMalformedMessagesAndGoesOn) {
  start("allow: [a.example]");
  Connection client(connected_socket(address, SOCK_DGRAM));
  client.send("x");
  client.send(dns_query(1, "a.example").replace(2, 1, "\x81"));
  client.send(dns_query(2, "a.example").substr(0, 15));
  const auto reply = client.read_some();
  EXPECT_EQ(id_of(reply), 2);
  EXPECT_EQ(rcode_of(reply), 1);
  EXPECT_EQ(ask("a\\.example"), "NXDOMAIN");
  EXPECT_TRUE(contains(dig({"a.example", "+edns=1", "+noednsnegotiation"}), "BADVERS"));
  EXPECT_EQ(upstream.queries().size(), 0U);
  EXPECT_EQ(ask("a.example"), "NOERROR 203.0.113.1");
  gate->log().await({{"reason", "bad-request"}, {"host", "a\\046example"}});
}

TEST_F(Resolver, RepliesFromTheAddressThatWasAskedOnAWildcardSocket) {
  for (const std::string wildcard : {"0.0.0.0", "[::]"}) {
    start("allow: [a.example]", {}, {"--dns", wildcard + ":0", "--anonymous"});
    for (const char* name : {"a.example", "b.example"}) {
      EXPECT_TRUE(contains(dig({name, "-b", "127.0.0.1"}, "127.0.0.9"), "status: N"));
      if (wildcard == "[::]") {
        EXPECT_TRUE(contains(dig({name, "-b", "::1"}, "2001:db8::53"), "status: N"));
      }
    }
  }
}

TEST_F(Resolver, GivesAMirroredNameAnAddressWithoutAskingUpstream) {
  start("allow: [index.example]\nmirrors: {index.example: \"https://a.example/index/\"}");
  EXPECT_TRUE(ask("index.example").starts_with("NOERROR 198.18."));
  EXPECT_EQ(ask("index.example", "AAAA"), "NOERROR");
  EXPECT_EQ(upstream.count("index"), 0);
}

TEST_F(Resolver, LeavesNamesToAParentProxyThatResolvesUnlessTheyBypassIt) {
  start(
      "allow: [a.example, far.example]\nparent_proxy: {url: \"http://10.0.0.8:3128\", resolves: true, "
      "bypass: [a.example]}");
  EXPECT_TRUE(ask("far.example").starts_with("NOERROR 198.18."));
  EXPECT_EQ(upstream.count("far"), 0);
  EXPECT_EQ(ask("a.example"), "NOERROR 203.0.113.1");
  EXPECT_EQ(ask("b.example"), "NXDOMAIN");
}

}  // namespace
}  // namespace weir::lab
