#include <fmt/core.h>
#include <gtest/gtest.h>

#include "base/base64.hpp"
#include "policy/decide/explanation.hpp"
#include "policy/tokens/ed25519.hpp"
#include "policy/tokens/key_set.hpp"
#include "policy/tokens/token.hpp"
#include "tests/lab/files.hpp"
#include "tests/lab/lab.hpp"
#include "tests/policy/fixture.hpp"

namespace weir::policy {
namespace {

using namespace std::chrono_literals;

std::string jwk_of(const Ed25519Key& key, std::string_view more = {}) {
  return fmt::format(R"({{{}"kty":"OKP","crv":"Ed25519","x":"{}"}})", more,
                     base64url_encode(key.public_bytes()));
}

Result<KeySet> key_set_of(const std::string& keys) {
  return KeySet::parse(R"({"keys":[)" + keys + "]}");
}

std::string copies_of(const std::string& item, std::size_t count) {
  std::string list = item;
  while (--count > 0) list += "," + item;
  return list;
}

class OidcTokens : public testing::Test {
 protected:
  OidcTokens() {
    folder_.write("own.pub", own_key_.public_pem());
    folder_.write("keys.json", R"({"keys":[)" + jwk_of(key_, R"("kid":"k",)") + "]}");
    policy_ = load_policy({.file = folder_.write("policy.yaml", R"(
tokens:
  {issuer: ci, audience: gate, keys: [own.pub], revoked: [gone],
   oidc: [{issuer: platform, audience: [weir, spare], jwks: keys.json},
          {issuer: brief, audience: weir, jwks: keys.json, expiry_leeway: 10m}]}
clients:
  build: {claims: {repository: "acme/*", ref: [main, "tags/*"]}}
  pods: {claims: {kubernetes.io: {namespace: ci}, kubernetes.io.serviceaccount.name: "run*"}}
  staff: {claims: {groups: admins, level: 3, verified: true}}
  plain: {}
)")})
                  .value();
  }

  // Each of `more` ends with a comma.
  static std::string signed_by(const Ed25519Key& key, const std::string& more,
                               std::string_view header = R"({"alg":"EdDSA","kid":"k"})") {
    const auto text =
        base64url_encode(header) + "." +
        base64url_encode(R"({"iss":"platform","aud":"weir","exp":1000,)" + more + R"("iat":0})");
    return text + "." + base64url_encode(key.sign(text));
  }
  TokenCheck check(std::string_view text) const { return verify_token(*policy_, text, WallTime(900s)); }
  // The client, or why there is none.
  std::string outcome(const std::string& more) const {
    const auto checked = check(signed_by(key_, more));
    return checked.token ? checked.token->subject : std::string(checked.detail);
  }

  const std::string build_ = R"("repository":"acme/web","ref":"main",)";
  lab::TempDir folder_;
  Ed25519Key key_ = Ed25519Key::generate(), own_key_ = Ed25519Key::generate();
  PolicyPtr policy_;
};

TEST_F(OidcTokens, BelongToTheOneClientWhoseClaimsAllMatch) {
  const std::string pod = R"("kubernetes.io":{"namespace":"ci","serviceaccount":{"name":"runner"}},)";
  EXPECT_EQ(outcome(build_), "build");
  EXPECT_EQ(outcome(build_ + R"("ref":"tags/v1/x",)"), "build");
  EXPECT_EQ(outcome(pod), "pods");
  EXPECT_EQ(outcome(R"("groups":["all","admins"],"level":3,"verified":true,)"), "staff");
  EXPECT_EQ(outcome(build_ + pod), kManyClientsForClaims);
  for (const auto& more : {build_ + R"("ref":"mainly",)", build_ + R"("repository":"Acme/web",)",
                           build_ + R"("repository":"evil/acme/web",)", build_ + R"("ref":null,)"})
    EXPECT_EQ(outcome(more), kNoClientForClaims) << more;
  EXPECT_EQ(outcome(R"("sub":"plain",)"), kNoClientForClaims);
}

TEST_F(OidcTokens, MustBeMeantForThisGateAndThisTime) {
  EXPECT_EQ(outcome(build_ + R"("aud":["x","spare"],"nbf":960,"allow":7,)"), "build");
  EXPECT_EQ(outcome(build_ + R"("nbf":961,)"), "the token is not valid yet");
  EXPECT_EQ(outcome(build_ + R"("aud":"gate",)"), "the token is meant for another audience");
  EXPECT_EQ(outcome(build_ + R"("iss":"platform/",)"), "the token is from another issuer");
  EXPECT_EQ(outcome(build_ + R"("exp":null,)"), "the token has no time of expiry");
  EXPECT_EQ(check(signed_by(key_, build_ + R"("exp":900,)")).reason, Reason::token_expired);
  EXPECT_EQ(check(signed_by(key_, build_ + R"("jti":"gone",)")).reason, Reason::token_revoked);
}

TEST_F(OidcTokens, OutlastTheirExpiryByTheLeewayOfTheirOwnIssuer) {
  const auto late = check(signed_by(key_, build_ + R"("iss":"brief","exp":301,)"));
  ASSERT_TRUE(late.token);
  EXPECT_EQ(late.token->expires, WallTime(901s));
  EXPECT_EQ(check(signed_by(key_, build_ + R"("iss":"brief","exp":300,)")).reason, Reason::token_expired);
  EXPECT_EQ(check(signed_by(key_, build_ + R"("exp":301,)")).reason, Reason::token_expired);
}

TEST_F(OidcTokens, HaveTheirSignatureCheckedAgainOnlyUnderOtherKeys) {
  for (const auto& text :
       {signed_by(key_, build_), signed_by(own_key_, R"("iss":"ci","aud":"gate","sub":"plain",)")}) {
    SignatureCheck last;
    const auto passes = [&](WallTime now = WallTime(900s)) {
      return verify_token(*policy_, text, now, {}, &last).token != nullptr;
    };
    EXPECT_TRUE(passes());
    EXPECT_FALSE(passes(WallTime(1000s)));
    last.outcome = KeySet::Outcome::invalid;
    EXPECT_FALSE(passes());
    last.keys = "others";
    EXPECT_TRUE(passes());
  }
}

TEST_F(OidcTokens, AndWeirsOwnCannotStandInForEachOther) {
  const std::string own = R"("iss":"ci","aud":"gate","sub":"plain",)";
  EXPECT_TRUE(check(signed_by(own_key_, own)).token);
  EXPECT_FALSE(check(signed_by(key_, own)).token);
  const auto forged = check(signed_by(own_key_, build_));
  EXPECT_FALSE(forged.token);
  EXPECT_TRUE(forged.job.empty() && forged.id.empty()) << "nothing of it may be recorded";
}

TEST_F(OidcTokens, CannotChooseTheirAlgorithm) {
  for (const auto* header : {R"({"alg":"EdDSA"})", R"({"alg":"Ed25519","kid":"k"})"})
    EXPECT_TRUE(check(signed_by(key_, build_, header)).token) << header;
  for (const auto* header :
       {R"({"alg":"none"})", R"({"alg":"HS256","kid":"k"})", R"({"alg":"RS256","kid":"k"})",
        R"({"alg":"EdDSA","kid":"other"})", R"({"alg":"EdDSA","crit":["b64"]})", "[]"})
    EXPECT_FALSE(check(signed_by(key_, build_, header)).token) << header;
}

TEST_F(OidcTokens, AlwaysHaveAnIdThatCanBeRevoked) {
  const auto id_of = [&](const std::string& jti) {
    return check(signed_by(key_, build_ + R"("jti":")" + jti + "\",")).id;
  };
  EXPECT_EQ(id_of(std::string(256, 'j')), std::string(256, 'j'));
  for (const auto& jti : {std::string(257, 'j'), std::string("a\\nb"), std::string()})
    EXPECT_EQ(id_of(jti).size(), 32U) << jti;
}

TEST_F(OidcTokens, HaveOnlyTheClaimsOfTheJobRecordedAndThoseCut) {
  const auto job =
      check(signed_by(key_, R"("email":"a@b","job_id":7,"sub":")" + std::string(300, 's') + "\",")).job;
  EXPECT_EQ(job, (Claims{{"iss", "platform"}, {"sub", std::string(256, 's')}, {"job_id", "7"}}));
}

TEST_F(OidcTokens, CannotMultiplyTheNamesOfTheirClaims) {
  const auto list = [&](std::size_t items) {
    return build_ + fmt::format(R"("{}":[{}],)", std::string(1000, 'n'), copies_of("1", items));
  };
  EXPECT_EQ(outcome(list(60)), "build");
  EXPECT_EQ(outcome(list(70)), "the token has too many claims");
}

TEST(KeySets, LeaveOutKeysThatAreWeakCostlyOrForSomethingElse) {
  const auto rsa = [](std::size_t bytes, std::string_view exponent = "AQAB") {
    return fmt::format(R"({{"kty":"RSA","n":"{}","e":"{}"}})", base64url_encode(std::string(bytes, '\xff')),
                       exponent);
  };
  const auto key = Ed25519Key::generate();
  for (const auto& usable : {rsa(256), rsa(1024), jwk_of(key, R"("use":"sig","alg":"EdDSA",)")})
    EXPECT_FALSE(key_set_of("1," + usable).value().empty()) << usable;
  const auto off_the_curve = fmt::format(R"({{"kty":"EC","crv":"P-256","x":"{0}","y":"{0}"}})",
                                         base64url_encode(std::string(32, 'x')));
  for (const auto& other : {rsa(255), rsa(1025), rsa(256, "AQ"), rsa(256, "AQAAAAE"), off_the_curve,
                            jwk_of(key, R"("use":"enc",)"), jwk_of(key, R"("alg":"RS256",)"),
                            std::string(R"({"kty":"oct","k":"AQAB"})")})
    EXPECT_TRUE(key_set_of(other).value().empty()) << other;
}

TEST(KeySets, AreBoundedInTheirKeysAndInThoseThatOneTokenTries) {
  const auto key = Ed25519Key::generate();
  const auto other = jwk_of(Ed25519Key::generate());
  EXPECT_TRUE(key_set_of(copies_of(other, 128)));
  EXPECT_FALSE(key_set_of(copies_of(other, 129)));
  const auto behind = [&](std::size_t others) {
    return key_set_of(copies_of(other, others) + "," + jwk_of(key))
        .value()
        .verify("EdDSA", "", "m", key.sign("m"));
  };
  EXPECT_EQ(behind(7), KeySet::Outcome::valid);
  EXPECT_EQ(behind(8), KeySet::Outcome::no_such_key);
}

TEST(KeySets, AreFoundOnlyByTheIssuersOwnDocumentAndOverTls) {
  EXPECT_EQ(key_set_url_in(R"({"issuer":"i","jwks_uri":"https://k.test/a"})", "i").value().path, "/a");
  for (const auto* document :
       {R"({"issuer":"j","jwks_uri":"https://k.test/a"})", R"({"issuer":"i","jwks_uri":"http://k.test/a"})",
        R"({"issuer":"i"})", "<html>"})
    EXPECT_FALSE(key_set_url_in(document, "i")) << document;
}

std::string with_issuers(std::string_view issuers, std::string_view client = "{}") {
  return fmt::format("tokens: {{oidc: [{}]}}\nclients: {{a: {}}}", issuers, client);
}

TEST(OidcPolicy, NamesWhatIsWrongWithIt) {
  const lab::TempDir folder;
  const std::string good = R"({issuer: "https://i.test", audience: weir})";
  const auto with_file = [&](const std::string& name, const std::string& content) {
    return with_issuers("{issuer: i, audience: weir, jwks: " + folder.write(name, content) + "}");
  };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {with_issuers(R"({issuer: "https://i.test"})"), R"(needs "issuer" and "audience")"},
      {with_issuers("{issuer: i, audience: weir}"), "must be an https URL"},
      {with_issuers(R"({issuer: i, audience: weir, jwks: "http://i.test/k"})"), "must be an https URL"},
      {with_issuers(R"({issuer: "https://i.test", audience: weir, expiry_leeway: 25h})"), "at most 24h"},
      {with_issuers(good + "," + good), "listed twice"},
      {with_issuers(copies_of(good, 65)), "at most 64 issuers"},
      {with_file("pem", "-----BEGIN"), "not a JSON Web Key Set"},
      {with_file("none", R"({"keys":[]})"), "has no key for RS256"},
      {with_file("long", R"({"keys":[]})" + std::string(kMaxKeySetBytes, ' ')), "is larger than"},
      {with_issuers(good, "{claims: {}}"), "needs a claim"},
      {with_issuers(good, "{claims: {sub: }}"), "needs a value"},
      {with_issuers(good, "{token_limits: {dns_names: 1}}"), "DNS queries carry no token"}};
  for (const auto& [yaml, error] : cases)
    EXPECT_TRUE(lab::contains(yaml_error(yaml), error)) << yaml_error(yaml);
}

TEST(OidcPolicy, WarnsOfAClientThatAdmitsTooMany) {
  const std::string github = R"({issuer: "https://token.actions.githubusercontent.com", audience: weir})";
  const auto both = github + R"(, {issuer: "https://i.test", audience: weir})";
  const auto warnings = [](std::string_view issuers, std::string_view client) {
    std::string all;
    for (const auto& one : identity_warnings(*load(with_issuers(issuers, client)))) all += one;
    return all;
  };
  for (const auto* claims : {"ref: main", R"(repository: "acme*")", R"(sub: "repo:*/web:*")"})
    EXPECT_TRUE(lab::contains(warnings(github, fmt::format("{{claims: {{{}}}}}", claims)), "anybody"))
        << claims;
  for (const auto* claims : {"repository_owner: acme", R"(repository: "acme/*")", R"(sub: "repo:acme/*")"})
    EXPECT_EQ(warnings(github, fmt::format("{{claims: {{{}}}}}", claims)), "");
  EXPECT_TRUE(lab::contains(warnings(both, "{claims: {repository: acme/web}}"), R"(add "iss")"));
  EXPECT_EQ(warnings(both, R"({claims: {iss: "https://i.test", ref: main}})"), "");
  EXPECT_TRUE(lab::contains(warnings(github, "{sources: [10.0.0.1], token_limits: {requests: 1}}"), "evade"));
}

}  // namespace
}  // namespace weir::policy
