#include <gtest/gtest.h>
#include <sys/stat.h>

#include "base/base64.hpp"
#include "base/text.hpp"
#include "tests/lab/weir.hpp"

namespace weir::lab {
namespace {

TEST(Explain, SaysWhatWhyWhichRuleAndWhatWouldAllowIt) {
  const TempDir folder;
  folder.write("policy.yaml", "network:\n  allow:\n    - GET a.example/docs\n");
  const auto denied =
      run_weir({"explain", "-p", "policy.yaml", "PUT https://a.example/docs/1"}, {.cwd = folder.path()});
  EXPECT_EQ(denied.code, 1);
  EXPECT_EQ(denied.out,
            "deny PUT https://a.example/docs/1: the host is allowed, but not with this method (method)\n"
            "      nearest rule: GET a.example/docs (policy.yaml:3)\n"
            "      to allow it: --allow 'PUT a.example/docs/1'\n");
  EXPECT_EQ(run_weir({"explain", "--allow", "PUT a.example/docs/1", "PUT https://a.example/docs/1"}).code, 0);
  EXPECT_EQ(
      run_weir({"explain", "-p", "policy.yaml", "PUT", "https://a.example/docs/1"}, {.cwd = folder.path()})
          .out,
      denied.out);
}

TEST(Explain, TakesItsPolicyFromAFlagOrTheVariableAndNeverFromTheFolder) {
  const TempDir folder;
  const auto file = folder.write("policy.yaml", "network: {allow: [a.example]}");
  folder.write("weir.yaml", "network: {allow: [a.example]}");
  EXPECT_EQ(run_weir({"explain", "a.example"}, {.cwd = folder.path()}).code, 1);
  EXPECT_EQ(run_weir({"explain", "--allow", "b.example", "a.example", "b.example"},
                     {.env = {"WEIR_POLICY=" + file}})
                .code,
            0);
  EXPECT_EQ(run_weir({"explain", "-p", file, "--deny", "a.example", "a.example"}).code, 1);

  const auto bad =
      run_weir({"explain", "-p", folder.write("bad.yaml", "network:\n  allowed: []"), "a.example"});
  EXPECT_EQ(bad.code, 2);
  EXPECT_TRUE(bad.out.empty() && bad.mentions("bad.yaml:2: unknown key")) << bad;
}

TEST(Explain, GivesOneObjectForEachTargetEvenAMalformedOne) {
  const auto outcome = run_weir(
      {"explain", "--json", "--allow", "*.example", "--address", "10.0.0.1", "[bad.example]", "-"},
      {.input =
           "\xef\xbb\xbfhttp://A.example/x?key=1\r\n\r\n0x7f.1\r\nhttps://me:hunter2@a.example/\r\n\x1b[2J"});
  EXPECT_EQ(outcome.code, 1);
  const auto objects = Json::parse_lines(outcome.out);
  ASSERT_EQ(objects.size(), 5) << outcome;
  EXPECT_TRUE(objects[1].matches({{"decision", "deny"},
                                  {"reason", "private-address"},
                                  {"host", "a.example"},
                                  {"port", "80"},
                                  {"address", "10.0.0.1"},
                                  {"method", "GET"},
                                  {"path", "/x"}}))
      << objects[1];
  for (const int i : {0, 2, 3, 4}) EXPECT_EQ(objects[i]["reason"], "bad-request") << objects[i];
  EXPECT_FALSE(outcome.mentions("hunter2") || outcome.mentions("\x1b"));
}

TEST(Explain, JudgesForAClientAndPrintsAPreset) {
  const TempDir folder;
  const Words explain = {
      "explain", "-p",
      folder.write("policy.yaml", "clients: {build: {network: {allow: [a.example]}}, web: }"), "a.example"};
  EXPECT_EQ(run_weir(explain + Words{"--client", "build"}).code, 0);
  EXPECT_TRUE(run_weir(explain + Words{"--client", "web"}).mentions("not-allowed"));
  EXPECT_TRUE(run_weir(explain + Words{"--client", "other"}).mentions("unauthenticated"));
  EXPECT_TRUE(run_weir({"explain", "preset:github"}).mentions("POST github.com:443/*/*/git-upload-pack$\n"));
  EXPECT_EQ(run_weir({"explain", "preset:nothing"}).code, 2);
}

TEST(Check, RunsThePolicysTestsAndWarns) {
  const TempDir folder;
  const auto file = folder.write("policy.yaml", R"(network: {allow: [a.example, "*.github.io"]}
tests:
  - {target: a.example, expect: allow}
  - {target: b.example, expect: deny, reason: not-allowed}
)");
  const auto sound = run_weir({"check", "-p", file});
  EXPECT_EQ(sound.code, 0) << sound;
  EXPECT_TRUE(sound.mentions("2 of 2 tests passed") && sound.mentions("github.io is a public suffix"))
      << sound;
  EXPECT_EQ(run_weir({"check", "--strict", file}).code, 1);
  for (const auto* flag : {"--allow", "--deny"}) {
    const auto failed = run_weir({"check", file, flag, "b.example"});
    EXPECT_EQ(failed.code, 1);
    EXPECT_TRUE(failed.mentions("policy.yaml:4: b.example: expected deny (not-allowed), got")) << failed;
  }
  EXPECT_EQ(run_weir({"check", folder / "missing.yaml"}).code, 2);
}

TEST(Import, PrintsAPolicyAndWarnsApartFromIt) {
  const TempDir folder;
  const auto imported = run_weir({"import", "--from", "squid", "-"}, {.input = ".a.example\n*.b.example\n"});
  EXPECT_EQ(imported.code, 0);
  EXPECT_TRUE(contains(imported.err, "standard input:2: \"*.b.example\" is left out")) << imported;
  EXPECT_EQ(run_weir({"explain", "-p", folder.write("policy.yaml", imported.out), "a.example:8443"}).code, 0);

  const auto wrong = run_weir({"import", "--from", "smokescreen", folder / "policy.yaml"});
  EXPECT_EQ(wrong.code, 2);
  EXPECT_EQ(wrong.out, "");
}

TEST(Token, KeygenKeepsItsKeyPrivateAndOverwritesNothing) {
  const TempDir folder;
  ASSERT_EQ(run_weir({"token", "keygen", folder / "ci"}).code, 0);
  struct stat status{};
  ASSERT_EQ(::stat((folder / "ci.key").c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & 0777, 0600);
  const auto key = folder.read("ci.key");
  EXPECT_EQ(run_weir({"token", "keygen", folder / "ci"}).code, 2);
  EXPECT_EQ(folder.read("ci.key"), key);
  folder.write("half.pub", "mine");
  EXPECT_EQ(run_weir({"token", "keygen", folder / "half"}).code, 2);
  EXPECT_FALSE(exists(folder / "half.key"));
}

TEST(Token, IssuesAStandardTokenThatOpensslVerifies) {
  const TempDir folder;
  output_of({weir_path(), "token", "keygen", folder / "ci"});
  const Words issue = {"token", "issue",      "--key", folder / "ci.key", "--issuer",
                       "ci",    "--audience", "gate",  "--client",        "build"};
  const auto plain = run_weir(issue);
  EXPECT_LE(trim(plain.out).size(), 255);
  EXPECT_FALSE(plain.mentions("SOCKS5"));

  const auto scoped = run_weir(issue + Words{"--ttl", "1h", "--allow", "preset:pypi", "--allow",
                                             "list:" + folder.write("list", "GET a.example/x\n")});
  EXPECT_TRUE(scoped.mentions("SOCKS5 carries only 255")) << scoped;
  const auto parts = split(trim(scoped.out), '.');
  ASSERT_EQ(parts.size(), 3) << scoped;
  const auto claims = Json::parse(base64url_decode(parts[1]).value());
  EXPECT_TRUE(claims.matches({{"iss", "ci"}, {"aud", "gate"}, {"sub", "build"}})) << claims;
  EXPECT_EQ(claims["allow"].items().at(0).text() + "|" + claims["allow"].items().at(1).text(),
            "preset:pypi|GET a.example/x");
  EXPECT_NEAR(static_cast<double>(claims["exp"].number() - ::time(nullptr)), 3600, 60);
  EXPECT_TRUE(contains(scoped.err, claims["jti"].text()));
  const auto verified = run({"openssl", "pkeyutl", "-verify", "-rawin", "-pubin", "-inkey", folder / "ci.pub",
                             "-in", folder.write("signed", scoped.out.substr(0, scoped.out.rfind('.'))),
                             "-sigfile", folder.write("signature", base64url_decode(parts[2]).value())});
  EXPECT_EQ(verified.code, 0) << verified;

  EXPECT_EQ(run_weir(issue + Words{"--allow", "a..example"}).code, 2);
  EXPECT_EQ(run_weir(issue + Words{"--ttl", "10"}).code, 2);
}

}  // namespace
}  // namespace weir::lab
