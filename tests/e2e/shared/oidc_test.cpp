// Clients that show the token of an OpenID Connect issuer. Node makes the keys and the signatures.
#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "base/text.hpp"
#include "tests/e2e/shared/fixture.hpp"

namespace weir::lab {
namespace {

// Prints a key's JWK, and then a token for each further argument, which holds claims.
constexpr const char* kOidcSigner = R"(
  const crypto = require('crypto'), [alg, kid, ...more] = process.argv.slice(1);
  const {publicKey, privateKey: key} = crypto.generateKeyPairSync(
    {RS256: 'rsa', ES256: 'ec', EdDSA: 'ed25519'}[alg], {modulusLength: 2048, namedCurve: 'P-256'});
  const part = value => Buffer.from(JSON.stringify(value)).toString('base64url');
  console.log(JSON.stringify({...publicKey.export({format: 'jwk'}), kid, alg, use: 'sig'}));
  for (const claims of more) {
    const text = part({alg, kid}) + '.' + part({iss: 'https://issuer.example', aud: 'weir', repository: 'acme/web',
      exp: Math.floor(Date.now() / 1000) + 600, jti: crypto.randomUUID(), ...JSON.parse(claims)});
    console.log(text + '.' + crypto.sign(alg == 'EdDSA' ? null : 'sha256', Buffer.from(text),
                                         {key, dsaEncoding: 'ieee-p1363'}).toString('base64url'));
  })";

class Oidc : public SharedGate {
 protected:
  struct Signed {
    std::string jwk;
    Words tokens;
  };

  Oidc() { dns_.add("issuer.example", "10.0.0.9"); }

  static Signed sign(const std::string& algorithm, const std::string& key_id, const Words& claims = {"{}"}) {
    const auto lines = output_of(Words{"node", "-e", kOidcSigner, algorithm, key_id} + claims);
    const auto parts = split(trim(lines), '\n');
    return {std::string(parts.front()), Words(parts.begin() + 1, parts.end())};
  }
  void publish(const std::string& keys) {
    const std::lock_guard lock(mutex_);
    key_set_ = R"({"keys":[)" + keys + "]}";
  }
  std::string reachable() const { return "addresses: [10.0.0.0/24], ca: " + authority_.root().certificate; }
  static std::string with_issuer(std::string_view settings, std::string_view client = {}) {
    return policy(
        "", fmt::format("tokens: {{oidc: [{{issuer: 'https://issuer.example', audience: weir, {}}}]}}\n"
                        "clients: {{build: {{claims: {{repository: 'acme/*'}}, network: {{{}}}, {}}}}}\n",
                        settings, kAllowSite, client));
  }
  auto fetches() const {
    return std::ranges::count_if(issuer_.requests(),
                                 [](const Message& asked) { return asked.head.starts_with("GET /keys"); });
  }
  int status_with(const std::string& token) { return get(kSite, bearer(token)).status; }

  std::mutex mutex_;
  std::string key_set_, wanted_authorization_;
  Authority authority_;
  HttpOrigin issuer_{
      "10.0.0.9:443",
      [this](const Message& asked) {
        const std::lock_guard lock(mutex_);
        if (asked.header("Authorization") != wanted_authorization_) return response(401, "");
        return response(
            200, asked.head.starts_with("GET /.well-known/openid-configuration ")
                     ? R"({"issuer":"https://issuer.example","jwks_uri":"https://issuer.example/keys"})"
                     : key_set_);
      },
      authority_.issue({"issuer.example"})};
};

TEST_F(Oidc, EachAlgorithmPassesByDiscoveryAndTheJobIsRecorded) {
  const Words claims = {R"({"run_id":"42","email":"a@b"})", R"({"repository":"evil/web"})"};
  const std::vector keys = {sign("RS256", "r", claims), sign("ES256", "e", claims),
                            sign("EdDSA", "d", claims)};
  publish(keys[0].jwk + "," + keys[1].jwk + "," + keys[2].jwk);
  start(with_issuer(reachable()));
  for (const auto& key : keys) {
    const auto &ours = key.tokens[0], &theirs = key.tokens[1];
    EXPECT_EQ(status_with(theirs), 407);
    EXPECT_EQ(status_with(ours.substr(0, ours.rfind('.')) + theirs.substr(theirs.rfind('.'))), 407);
  }
  EXPECT_EQ(site_.connections(), 0);
  for (const auto& key : keys) EXPECT_EQ(status_with(key.tokens[0]), 200);
  EXPECT_EQ(fetches(), 1);

  const auto allowed = log().await({{"client", "build"}, {"decision", "allow"}});
  EXPECT_TRUE(allowed["claims"].matches({{"repository", "acme/web"}, {"run_id", "42"}}));
  EXPECT_FALSE(allowed["claims"].has("email"));
  EXPECT_EQ(log().await({{"reason", "unauthenticated"}})["claims"]["repository"], "evil/web");
  EXPECT_TRUE(contains(run_weir({"log", log().path()}).out, "run 42 of acme/web"));
  log().await({{"reason", "token-endpoint"}, {"host", "issuer.example"}, {"path", "/keys"}});
}

TEST_F(Oidc, ANewKeyWorksAtOnceAndAWithdrawnOneEndsItsConnections) {
  const auto old_key = sign("ES256", "old"), new_key = sign("ES256", "new");
  publish(old_key.jwk);
  start(with_issuer(reachable() + ", jwks: 'https://issuer.example/keys'"));
  auto open = tunnel(connect(), kSite, bearer(old_key.tokens[0]));
  reload(with_issuer(reachable() + ", jwks: 'https://issuer.example/keys'") + "# changed\n");
  EXPECT_TRUE(echoes(open));
  EXPECT_EQ(fetches(), 1);

  publish(new_key.jwk);
  EXPECT_EQ(status_with(new_key.tokens[0]), 200);
  for (int count = 0; count < 10; ++count) EXPECT_EQ(status_with(old_key.tokens[0]), 407);
  EXPECT_LE(fetches(), 3);
  EXPECT_TRUE(open.at_end());
}

TEST_F(Oidc, APrivateIssuerNeedsItsAddressItsCaAndItsTokenAndNoClientGetsThem) {
  const auto key = sign("EdDSA", "k");
  publish(key.jwk);
  {
    const std::lock_guard lock(mutex_);
    wanted_authorization_ = "Bearer made-up-secret";
  }
  const auto fails_with = [&](const std::string& settings, std::string_view cure) {
    start(with_issuer(settings));
    const auto answer = get(kSite, bearer(key.tokens[0]));
    EXPECT_TRUE(answer.status == 407 && contains(answer.head, "could not get the keys")) << answer;
    const auto outcome = gate().stop();
    EXPECT_TRUE(contains(outcome.err, cure)) << outcome;
  };
  fails_with("", R"(under "addresses")");
  EXPECT_EQ(issuer_.connections(), 0);
  fails_with("addresses: [10.0.0.9]", R"(in "ca")");
  fails_with(reachable(), "bearer_token_file");
  EXPECT_EQ(site_.connections(), 0);

  start(with_issuer(reachable() + ", bearer_token_file: " + folder_.write("token", "made-up-secret\n")));
  EXPECT_EQ(status_with(key.tokens[0]), 200);
  EXPECT_FALSE(contains(site_.received() + log().text(), "made-up-secret"));
  dns_.add("near.example", "10.0.0.9");
  auto text = read_text(gate().policy_path());
  reload(text.replace(text.find("site.example"), 4, "near"));
  EXPECT_EQ(get({"near.example", "10.0.0.9"}, bearer(key.tokens[0])).header("Weir-Reason"),
            "private-address");
}

TEST_F(Oidc, KeysAreNeverFetchedFromALinkLocalAddress) {
  const HttpOrigin link_local("169.254.77.77:443", {}, authority_.issue({"keys.example"}));
  dns_.add("keys.example", "169.254.77.77");
  start(with_issuer(reachable() + ", jwks: 'https://keys.example/keys'"));
  log().await({{"host", "keys.example"}, {"reason", "metadata"}});
  EXPECT_EQ(link_local.connections(), 0);
}

TEST_F(Oidc, ATokenDoesNotWaitForASilentIssuerForEver) {
  const TcpOrigin silent(
      "10.0.0.10:443",
      [](Connection& peer) {
        while (!peer.read_some().empty()) {
        }
      },
      authority_.issue({"10.0.0.10"}));
  const auto key = sign("EdDSA", "k");
  start(policy(
      "timeouts: {connect: 1s}",
      "tokens: {oidc: [{issuer: 'https://issuer.example', audience: weir, jwks: 'https://10.0.0.10/', " +
          reachable() +
          "}]}\n"
          "clients: {build: {claims: {repository: 'acme/*'}}}"));
  EXPECT_EQ(status_with(key.tokens[0]), 407);
  EXPECT_TRUE(contains(gate().stop().err, "did not answer in time"));
}

TEST_F(Oidc, OneJobCannotSpendItsTeamsBudgetNotEvenAfterAReload) {
  const auto key = sign("EdDSA", "k", {R"({"jti":"greedy","run_id":"1"})", "{}"});
  const auto text = with_issuer("jwks: " + folder_.write("keys.json", R"({"keys":[)" + key.jwk + "]}"),
                                "limits: {requests: 3}, token_limits: {requests: 2}");
  start(text);
  for (const int status : {200, 200, 403}) EXPECT_EQ(status_with(key.tokens[0]), status);
  reload(text + "# changed\n");
  EXPECT_TRUE(contains(get(kSite, bearer(key.tokens[0])).body, "token_limits"));
  for (const int status : {200, 403}) EXPECT_EQ(status_with(key.tokens[1]), status);
  EXPECT_EQ(site_.requests().size(), 3U);
  EXPECT_EQ(log().await({{"event", "limit"}, {"token_id", "greedy"}})["claims"]["run_id"], "1");
}

TEST_F(Oidc, ATokenKeepsItsIdHoweverItIsSpelled) {
  const auto key = sign("ES256", "k", {R"({"jti":null})"});
  const auto& token = key.tokens[0];
  // If (r, s) is a signature, then so is (r, n - s).
  const auto twin = output_of({"node", "-e", R"(
    const [head, claims, signature] = process.argv[1].split('.');
    const hex = Buffer.from(signature, 'base64url').toString('hex');
    const s = 0xffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551n - BigInt('0x' + hex.slice(64));
    const other = Buffer.from(hex.slice(0, 64) + s.toString(16).padStart(64, '0'), 'hex');
    process.stdout.write([head, claims, other.toString('base64url')].join('.')))",
                               token});
  start(with_issuer("jwks: " + folder_.write("keys.json", R"({"keys":[)" + key.jwk + "]}"),
                    "token_limits: {requests: 2}"));
  auto with_spare_bit = token;
  ++with_spare_bit.back();
  for (const auto& other : {token + "==", with_spare_bit}) EXPECT_EQ(status_with(other), 407);
  EXPECT_EQ(status_with(token), 200);
  for (const int status : {200, 403}) EXPECT_EQ(status_with(twin), status);
  EXPECT_EQ(ctl({"revoke", log().await({{"decision", "allow"}})["token_id"].text()}).code, 0);
  EXPECT_EQ(get(kSite, bearer(twin)).header("Weir-Reason"), "token-revoked");
}

TEST_F(Oidc, AConnectionIsNotBelievedForAnotherTokenOrUnderOtherKeys) {
  const auto key = sign("EdDSA", "k"), stranger = sign("EdDSA", "k");
  const auto trusting = [&](const Signed& one) {
    return with_issuer("jwks: " + folder_.write("keys.json", R"({"keys":[)" + one.jwk + "]}"));
  };
  start(trusting(key));
  auto kept = connect();
  const auto status_on_it = [&](const Signed& one) {
    kept.send(request("GET http://site.example/", kSite.host, bearer(one.tokens[0])));
    return read_message(kept).status;
  };
  EXPECT_EQ(status_on_it(key), 200);
  EXPECT_EQ(status_on_it(stranger), 407);

  auto open = tunnel(connect(), kSite, bearer(key.tokens[0]));
  EXPECT_TRUE(echoes(open));
  reload(trusting(stranger) + "# changed\n");
  EXPECT_TRUE(open.at_end());
}

TEST_F(Oidc, ATokenIsRevokedByItsId) {
  const auto key = sign("EdDSA", "k", {R"({"jti":"stolen"})", "{}"});
  start(with_issuer("jwks: " + folder_.write("keys.json", R"({"keys":[)" + key.jwk + "]}")));
  auto open = tunnel(connect(), kSite, bearer(key.tokens[0]));
  EXPECT_EQ(ctl({"revoke", "stolen"}).code, 0);
  EXPECT_TRUE(open.at_end());
  EXPECT_EQ(get(kSite, bearer(key.tokens[0])).header("Weir-Reason"), "token-revoked");
  EXPECT_EQ(status_with(key.tokens[1]), 200);
  EXPECT_EQ(issuer_.connections(), 0);
}

}  // namespace
}  // namespace weir::lab
