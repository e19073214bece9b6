// Clients that show a token.
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/text.hpp"
#include "tests/e2e/shared/fixture.hpp"

namespace weir::lab {
namespace {

using namespace std::string_literals;

class Tokens : public SharedGate {
 protected:
  std::string with_clients(std::string_view revoked = {}) {
    return policy("", tokens_section(revoked) +
                          fmt::format("clients:\n  alice: {{network: {{{}}}}}\n  bob: {{}}\n", kAllowSite));
  }
  static void expect_refused(const Message& answer, int status, std::string_view reason) {
    EXPECT_EQ(answer.status, status) << answer;
    EXPECT_EQ(answer.header("Weir-Reason"), reason) << answer;
  }
};

TEST_F(Tokens, AConnectWithoutOneGets407AndMayBeSentAgainOnTheSameSocket) {
  start(with_clients());
  auto connection = connect();
  const auto challenge = round_trip(connection, request("CONNECT site.example:7000", "site.example:7000"));
  expect_refused(challenge, 407, "unauthenticated");
  EXPECT_TRUE(challenge.header("Proxy-Authenticate").starts_with("Basic")) << challenge;
  EXPECT_NE(challenge.header("Content-Length"), "");
  const auto basic = output_of({"base64", "--wrap=0"}, {.input = "anyone:" + token("alice")});
  EXPECT_NO_THROW(tunnel(std::move(connection), kSite, "Proxy-Authorization: Basic " + basic + "\r\n"));
  log().await({{"event", "connect"}, {"client", "alice"}, {"decision", "allow"}});
}

TEST_F(Tokens, AlicesTokenReadsOneTicketUntilItExpiresOrIsRevoked) {
  start(with_clients());
  const Words scope = {"--allow", "GET site.example/tickets/N-1"};
  const auto ask = [&](const std::string& shown, std::string_view line = "GET /tickets/N-1") {
    return get(connect(), kSite, bearer(shown), line);
  };
  const auto alices = token("alice", scope);
  expect_refused(ask(alices, "GET /tickets/N-2"), 403, "token-scope");
  expect_refused(ask(alices, "POST /tickets/N-1"), 403, "token-scope");
  expect_refused(ask(token("alice", scope + Words{"--audience", "another"})), 407, "unauthenticated");
  EXPECT_EQ(site_.connections(), 0);
  EXPECT_EQ(ask(alices).status, 200);

  const auto brief = token("alice", scope + Words{"--ttl", "2s"});
  EXPECT_TRUE(eventually([&] { return ask(brief).status != 200; }));
  EXPECT_LE(std::time(nullptr) - claims_of(brief)["exp"].number(), 2) << "expiry has no leeway";
  expect_refused(ask(brief), 407, "token-expired");

  EXPECT_EQ(ask(alices).status, 200);
  EXPECT_EQ(ctl({"revoke", claims_of(alices)["jti"].text()}).code, 0);
  expect_refused(ask(alices), 407, "token-revoked");
  EXPECT_EQ(ask(token("alice", scope)).status, 200);
}

TEST_F(Tokens, AScopeByPathHoldsInsideTunnelsToo) {
  const Authority authority;
  const HttpOrigin origin(kSite.on(443).endpoint(), {}, authority.issue({kSite.host}));
  const auto& ca = authority.root();
  start(policy("allow: [site.example]",
               tokens_section() +
                   fmt::format("clients: {{alice: {{}}}}\ntls: {{trust: [{0}], ca: {{cert: {0}, key: {1}}}}}",
                               ca.certificate, ca.key)));
  const auto alices = token("alice", {"--allow", "GET site.example/tickets/N-1"});
  for (const std::string scheme : {"http", "https"}) {
    EXPECT_EQ(output_of({"curl", "-sS", "--proxytunnel", "--proxy", gate().url(), "--proxy-user",
                         "weir:" + alices, "--cacert", ca.certificate, "-o", "/dev/null", "-w",
                         "%{http_code} ", scheme + "://site.example/tickets/N-[1-2]"}),
              "200 403 ");
  }
  EXPECT_FALSE(contains(origin.received() + site_.received(), "N-2"));
}

TEST_F(Tokens, AForgedOrForeignTokenGets407) {
  start(with_clients());
  const auto alices = token("alice"), bobs = token("bob");
  const auto parts = split(alices, '.');
  output_of({weir_path(), "token", "keygen", "stranger"}, {.cwd = folder_.path()});
  const auto* no_algorithm = "eyJhbGciOiJub25lIn0";  // {"alg":"none"}
  for (const auto& shown : {"nonsense"s, "a.b.c"s, fmt::format("{}.{}.", parts[0], parts[1]),
                            fmt::format("{}.{}.", no_algorithm, parts[1]),
                            fmt::format("{}.{}.{}", parts[0], parts[1], split(bobs, '.')[2]),
                            token("alice", {"--key", folder_ / "stranger.key"}),
                            token("alice", {"--issuer", "another"}), token("mallory")})
    expect_refused(get(kSite, bearer(shown)), 407, "unauthenticated");
  EXPECT_EQ(site_.connections(), 0);
  EXPECT_EQ(get(kSite, bearer(alices)).status, 200);
}

TEST_F(Tokens, ItsRulesOnlyNarrowItsClients) {
  start(with_clients());
  const auto wide = token("alice", {"--allow", "other.example", "--allow", "site.example"});
  EXPECT_EQ(get(kOther, bearer(wide)).status, 403);
  EXPECT_EQ(other_.connections(), 0);
  EXPECT_EQ(get(kSite, bearer(wide)).status, 200);
}

TEST_F(Tokens, EachRequestOnAConnectionIsJudgedByItsOwnToken) {
  start(with_clients());
  auto connection = connect();
  for (const auto& [header, status] :
       {std::pair{bearer(token("alice")), 200}, {bearer(token("bob")), 403}, {"", 407}})
    EXPECT_EQ(round_trip(connection, request("GET http://site.example/", kSite.host, header)).status, status);
}

TEST_F(Tokens, ItGoesNeitherUpstreamNorIntoTheLog) {
  start(with_clients());
  const auto alices = token("alice");
  EXPECT_EQ(get(kSite, bearer(alices)).status, 200);
  EXPECT_EQ(get(kOther, bearer(alices)).status, 403);
  gate().stop();
  EXPECT_FALSE(contains(site_.received(), "Authorization"));
  EXPECT_FALSE(contains(log().text(), split(alices, '.')[2]));
}

TEST_F(Tokens, OneThatFitsIsASocksPassword) {
  start(with_clients());
  const auto alices = token("alice");
  ASSERT_LE(alices.size(), 255U);
  const auto fetch = [&](const std::string& password) {
    return run({"curl", "-sS", "--socks5-hostname", gate().address(), "--proxy-user", "weir:" + password,
                "http://site.example/"});
  };
  EXPECT_NE(fetch("nonsense").code, 0);
  EXPECT_EQ(fetch(alices).out, HttpOrigin::kGreeting);

  const auto too_long =
      run_weir({"token", "issue", "--key", folder_ / "ci.key", "--issuer", "ci", "--audience", "gate",
                "--client", "alice", "--ttl", "1m", "--allow", "site.example/" + std::string(200, 'p')});
  EXPECT_TRUE(too_long.code == 0 && contains(too_long.err, "SOCKS5")) << too_long;
}

TEST_F(Tokens, AnOpenConnectionEndsWhenItsTokenDoes) {
  start(with_clients());
  const auto doomed = token("alice"), listed = token("alice");
  auto lasting = tunnel(connect(), kSite, bearer(token("alice")));
  auto revoked = tunnel(connect(), kSite, bearer(doomed));
  auto revoked_by_policy = tunnel(connect(), kSite, bearer(listed));
  auto expiring = tunnel(connect(), kSite, bearer(token("alice", {"--ttl", "3s"})));

  ctl({"revoke", claims_of(doomed)["jti"].text()});
  EXPECT_TRUE(revoked.at_end());
  EXPECT_TRUE(echoes(revoked_by_policy));
  reload(with_clients('"' + claims_of(listed)["jti"].text() + '"'));
  EXPECT_TRUE(revoked_by_policy.at_end());
  EXPECT_TRUE(expiring.at_end());
  for (const auto* reason : {"token-revoked", "token-expired"}) log().await({{"reason", reason}});
  EXPECT_TRUE(echoes(lasting));
}

TEST_F(Tokens, EachHasABudgetOfItsOwnWhichCutsATunnel) {
  start(policy(kAllowSite, tokens_section() + "clients: {alice: {token_limits: {upload: 1KiB}}}"));
  auto greedy = tunnel(connect(), kSite, bearer(token("alice")));
  auto modest = tunnel(connect(), kSite, bearer(token("alice")));
  greedy.send(std::string(2048, '\1'));
  log().await({{"event", "limit"}, {"limit", "upload"}});
  EXPECT_TRUE(echoes(modest));
}

TEST_F(Tokens, KeygenKeepsTheKeyPrivateAndNeverReplacesOne) {
  tokens_section();
  struct stat key{};
  ::stat((folder_ / "ci.key").c_str(), &key);
  EXPECT_EQ(key.st_mode & 0777, 0600U);
  const auto first = folder_.read("ci.key");
  EXPECT_EQ(run_weir({"token", "keygen", "ci"}, {.cwd = folder_.path()}).code, 2);
  EXPECT_EQ(folder_.read("ci.key"), first);
}

TEST_F(Tokens, AnotherImplementationAcceptsTheSignature) {
  const auto* verify = R"(
    const [key, token] = process.argv.slice(1), [header, claims, signature] = token.split('.');
    console.log(JSON.parse(Buffer.from(header, 'base64url')).alg, require('crypto').verify(
      null, Buffer.from(header + '.' + claims), require('fs').readFileSync(key), Buffer.from(signature, 'base64url')));)";
  const auto alices = token("alice");
  EXPECT_EQ(output_of({"node", "-e", verify, folder_ / "ci.pub", alices}), "EdDSA true\n");
  EXPECT_TRUE(claims_of(alices).matches({{"iss", "ci"}, {"aud", "gate"}, {"sub", "alice"}}));
}

}  // namespace
}  // namespace weir::lab
