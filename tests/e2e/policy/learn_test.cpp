#include <gtest/gtest.h>

#include "base/text_file.hpp"
#include "tests/lab/dns_server.hpp"
#include "tests/lab/origin.hpp"
#include "tests/lab/weir.hpp"

namespace weir::lab {
namespace {

// A log of these records, each given by its members from the event on.
class Logged {
 public:
  explicit Logged(const Words& records) {
    std::string text;
    int seq = 0;
    for (const auto& record : records) {
      text += R"({"v":1,"seq":)" + std::to_string(++seq) +
              R"(,"time":"2026-03-14T09:15:02.000000Z","run":"one","event":)" + record + "}\n";
    }
    folder_.write("log.jsonl", text);
  }

  std::string learn(const Words& flags = {}) const {
    auto policy = output_of(Words{weir_path(), "learn", folder_ / "log.jsonl"} + flags);
    folder_.write("learned.yaml", policy);
    return policy;
  }
  Outcome learn_into(const std::string& path, const Words& flags = {}) const {
    return run_weir(Words{"learn", folder_ / "log.jsonl", "--into", path} + flags);
  }
  Outcome replay(std::string_view policy) const {
    return run_weir({"check", folder_.write("replayed.yaml", policy), "--replay", folder_ / "log.jsonl"});
  }
  // The reason that the learned policy gives for each target.
  std::string reasons(const Words& arguments) const {
    std::string text;
    for (const auto& verdict : Json::parse_lines(
             run_weir(Words{"explain", "--json", "-p", folder_ / "learned.yaml"} + arguments).out)) {
      text += (text.empty() ? "" : " ") + verdict["reason"].text();
    }
    return text;
  }

 private:
  TempDir folder_;
};

constexpr std::string_view kObserved = R"("decision":"would-deny","reason":"not-allowed")";
constexpr std::string_view kAllowed = R"("decision":"allow","reason":"rule")";

std::string denied(const std::string& reason) {
  return R"("decision":"deny","reason":")" + reason + "\"";
}

std::string tunnel(std::string_view verdict, const std::string& host, int port,
                   const std::string& more = {}) {
  return R"("connect",)" + std::string(verdict) + R"(,"host":")" + host + R"(","port":)" +
         std::to_string(port) + more;
}

std::string asked(std::string_view verdict, const std::string& method, const std::string& host,
                  const std::string& path, const std::string& more = {}) {
  return R"("request",)" + std::string(verdict) + R"(,"host":")" + host + R"(","port":443,"method":")" +
         method + R"(","path":")" + path + "\"" + more;
}

std::string lookup(std::string_view verdict, const std::string& host) {
  return R"("dns",)" + std::string(verdict) + R"(,"type":"A","host":")" + host + "\"";
}

std::string without_comments(std::string_view policy) {
  std::string text;
  while (!policy.empty()) {
    if (const auto line = without_comment(take_line(policy)); !line.empty()) text.append(line) += '\n';
  }
  return text;
}

TEST(Learn, TurnsAnObservedRunIntoAPolicyThatAllowsItAndNoMore) {
  DnsServer dns;
  dns.add("*.example", "203.0.113.10");
  const HttpOrigin origin("203.0.113.10:80");
  const auto status = [](const Serve& gate, const Words& request) {
    return output_of(Words{"curl", "-s", "-o", "/dev/null", "-w", "%{http_code}", "-x", gate.url()} +
                     request);
  };
  Serve observing(policy("mode: observe"));
  EXPECT_EQ(status(observing, {"http://a.example/x"}), "200");
  EXPECT_EQ(status(observing, {"http://169.254.77.77/"}), "403");
  observing.stop();

  auto learned = output_of({weir_path(), "learn", observing.log().path()});
  EXPECT_EQ(without_comments(learned), "version: 1\nnetwork:\nallow:\n- \"GET a.example:80\"\n") << learned;
  learned.insert(learned.find("  allow:"), "  treat_as_public: [203.0.113.0/24]\n");
  Serve enforcing(learned);
  EXPECT_EQ(status(enforcing, {"http://a.example/y"}), "200");
  EXPECT_EQ(status(enforcing, {"-d", "data", "http://a.example/x"}), "403");
  EXPECT_EQ(status(enforcing, {"http://b.example/x"}), "403");
  EXPECT_EQ(origin.requests().size(), 2);
  enforcing.stop();

  const Words replay = {"check",    enforcing.policy_path(), "--replay", observing.log().path(),
                        "--replay", enforcing.log().path()};
  const auto same = run_weir(replay);
  EXPECT_EQ(same.code, 0) << same;
  const auto widened = run_weir(replay + Words{"--allow", "b.example"});
  EXPECT_EQ(widened.code, 1);
  EXPECT_TRUE(widened.mentions("deny -> allow  GET b.example:80/x")) << widened;
}

TEST(Learn, UsesAPresetWhereOneFitsAndNeverAWildcard) {
  const Logged log({lookup(kObserved, "pypi.org"), tunnel(kObserved, "pypi.org", 443),
                    tunnel(kObserved, "repo.maven.apache.org", 443), tunnel(kObserved, "github.com", 443),
                    tunnel(kObserved, "github.com", 22), tunnel(kObserved, "a.github.io", 443),
                    tunnel(kObserved, "b.github.io", 443), tunnel(kObserved, "c.github.io", 443),
                    tunnel(kObserved, "8.8.8.8", 853), lookup(kObserved, "only.example")});
  const auto learned = log.learn();
  EXPECT_EQ(without_comments(learned),
            "version: 1\nnetwork:\nallow:\n- preset:maven\n- preset:pypi\n- preset:github\n- 8.8.8.8:853\n- "
            "a.github.io:443\n"
            "- b.github.io:443\n- c.github.io:443\n- github.com:22\n- only.example:443\n")
      << learned;
  EXPECT_EQ(log.replay(learned).code, 0);
}

TEST(Learn, GuessesNoPresetFromASharedOrSideHost) {
  const Logged log(
      {tunnel(kObserved, "proxy.golang.org", 443), tunnel(kObserved, "storage.googleapis.com", 443),
       tunnel(kObserved, "uploads.github.com", 443), tunnel(kObserved, "raw.githubusercontent.com", 443)});
  const auto learned = log.learn();
  EXPECT_EQ(without_comments(learned),
            "version: 1\nnetwork:\nallow:\n- preset:go\n- raw.githubusercontent.com:443\n"
            "- storage.googleapis.com:443\n- uploads.github.com:443\n");
  EXPECT_TRUE(contains(learned, "It also opens sum.golang.org.")) << learned;
}

TEST(Learn, OpensNothingThatWasDeniedAndLoosensNoRule) {
  const std::string narrow = R"json(,"rule":"GET api.github.com/repos/acme (p.yaml:3)")json";
  const Logged log(
      {tunnel(kAllowed, "api.github.com", 443, narrow),
       asked(kAllowed, "GET", "api.github.com", "/repos/acme/app", narrow), tunnel(kAllowed, "pypi.org", 443),
       tunnel(denied("not-allowed"), "files.pythonhosted.org", 443), asked(kAllowed, "GET", "a.example", "/"),
       asked(denied("deny-rule"), "GET", "a.example", "/admin",
             R"json(,"rule":"a.example/admin (p.yaml:9)")json"),
       lookup(kAllowed, "ssh.example"), tunnel(denied("port"), "ssh.example", 443)});
  const auto learned = log.learn();
  EXPECT_EQ(log.reasons({"api.github.com/repos/acme/other", "api.github.com/repos/evil", "pypi.org",
                         "files.pythonhosted.org", "a.example/x", "a.example/admin", "ssh.example"}),
            "rule path rule not-allowed rule deny-rule not-allowed")
      << learned;
  EXPECT_TRUE(contains(learned, "#   files.pythonhosted.org:443: not-allowed, 1 time")) << learned;
}

TEST(Learn, ProposesAPrivateAddressOnlyWhenAskedAndMetadataNever) {
  const Logged log({tunnel(kAllowed, "10.0.0.5", 5432),
                    tunnel(kAllowed, "db.example", 5432, R"(,"address":"10.0.0.6")"),
                    tunnel(kAllowed, "169.254.77.77", 80),
                    tunnel(kAllowed, "sly.example", 80, R"(,"address":"169.254.77.77")"),
                    lookup(kAllowed, "metadata.goog")});
  EXPECT_EQ(without_comments(log.learn()), "version: 1\nnetwork:\nallow:\n- db.example:5432\n");
  EXPECT_EQ(
      without_comments(log.learn({"--private"})),
      "version: 1\nnetwork:\nallow:\n- 10.0.0.5:5432\n- rule: db.example:5432\naddresses: [10.0.0.6]\n");
}

TEST(Learn, GivesAHostThatWasLookedUpAndThenRefusedOnlyAComment) {
  Words records;
  for (int i = 0; i < 1000; ++i)
    records.push_back(lookup(denied("deny-rule"), std::to_string(i) + ".example"));
  const Logged log(records + Words{lookup(kObserved, "db.example"),
                                   lookup(denied("private-address"), "db.example"),
                                   lookup(kObserved, "ok.example")});
  EXPECT_TRUE(contains(log.learn(), "# db.example was looked up but refused (private-address)"));
  EXPECT_EQ(log.reasons({"db.example", "ok.example"}), "not-allowed rule");
}

TEST(Learn, LetsNoTextOfTheLogIntoThePolicy) {
  const std::string breakout = R"(x\n    - evil.example\r    - evil.example\u2028\u0085\u001b[2J\u0000)";
  const Logged log(
      {tunnel(kObserved, "*", 443), tunnel(kObserved, "*.example", 443), tunnel(kObserved, ".example", 443),
       tunnel(kObserved, "preset:pypi", 443), tunnel(kObserved, "0.0.0.0/0", 443),
       tunnel(kObserved, "a.example,b.example", 443), tunnel(kObserved, breakout, 443),
       tunnel(kObserved, "wrap.example", 65536 + 22), tunnel(kObserved, "list", 80),
       tunnel(kObserved, "ok.example", 22,
              R"(,"program":")" + breakout + R"(","credential":")" + breakout + "\""),
       asked(kObserved, "GET evil.example #", "odd.example", "/**"),
       asked(denied("deny-rule"), breakout, "odd.example", "/" + breakout, R"(,"rule":"list:/dev/zero")")});
  const auto learned = log.learn();
  EXPECT_EQ(without_comments(learned),
            "version: 1\nnetwork:\nallow:\n- list.:80\n- odd.example:443\n- ok.example:22\n")
      << learned;
  EXPECT_FALSE(contains(learned, "\x1b") || contains(learned, "\r"));
  EXPECT_EQ(log.reasons({"evil.example", "ok.example:22"}), "not-allowed rule");
  EXPECT_FALSE(log.replay("").mentions("\x1b"));
}

TEST(Learn, KeepsClientsApart) {
  const Logged log({tunnel(kObserved, "a.example", 443, R"(,"client":"one")"),
                    tunnel(kObserved, "b.example", 443, R"(,"client":"two: *x")")});
  const auto learned = log.learn();
  EXPECT_EQ(log.reasons({"--client", "one", "a.example", "b.example"}), "rule not-allowed");
  EXPECT_EQ(log.reasons({"--client", "two: *x", "a.example", "b.example"}), "not-allowed rule");
  EXPECT_EQ(log.replay(learned).code, 0);
  EXPECT_TRUE(log.replay("clients: {one: {network: {allow: [.example]}}}")
                  .mentions("for two: *x  (unauthenticated)"));
}

TEST(Learn, GivesUnnamedTrafficToNoNamedClient) {
  const Logged log(
      {tunnel(kObserved, "a.example", 443), tunnel(kObserved, "b.example", 443, R"(,"client":"bob")")});
  log.learn();
  EXPECT_EQ(log.reasons({"--client", "bob", "a.example", "b.example"}), "not-allowed rule");
  EXPECT_EQ(log.reasons({"--client", "unnamed", "a.example", "b.example"}), "rule not-allowed");
}

TEST(LearnInto, AddsWhatThePolicyLacksOnceAndKeepsTheRest) {
  DnsServer dns;
  dns.add("*.example", "203.0.113.10");
  const HttpOrigin origin("203.0.113.10:80");
  Box box(policy("mode: observe"));
  EXPECT_EQ(box.run({"curl", "-f", "http://a.example/", "http://b.example/", "http://c.example/"}).code, 0);
  const TempDir folder;
  const std::string head = "# Ours.\r\nnetwork:\r\n  allow:\r\n  - a.example   # why\r\n";
  const std::string tail = "\r\n  deny: [c.example]\r\n  treat_as_public: 203.0.113.0/24";
  const auto file = folder.write("real.yaml", head + tail, 0640), link = folder / "policy.yaml";
  output_of({"ln", "-s", file, link});
  const Words learn = {"learn", box.log().path(), "--into", link};
  const auto printed = run_weir(learn + Words{"--dry-run"}).out;
  EXPECT_EQ(read_text(file), head + tail);
  EXPECT_EQ(printed,
            head + "  - \"GET b.example:80\"" + std::string(24, ' ') + "# 1 request by curl\r\n" + tail);

  const auto merged = run_weir(learn);
  EXPECT_TRUE(merged.mentions("added 1 rule")) << merged;
  EXPECT_TRUE(merged.mentions("c.example gets no rule: the policy denies c.example")) << merged;
  EXPECT_TRUE(run_weir(learn).mentions("no rule to add"));
  EXPECT_EQ(read_text(file), printed);
  EXPECT_EQ(output_of({"stat", "-c", "%a", file}), "640\n");
  EXPECT_EQ(Box(printed).run({"curl", "-f", "http://b.example/"}).code, 0);
}

TEST(LearnInto, GivesEachClientItsOwnAndUnnamedTrafficToNone) {
  const Logged log({tunnel(kObserved, "a.example", 443, R"(,"client":"one")"),
                    tunnel(kObserved, "b.example", 443, R"(,"client":"two")"),
                    tunnel(kObserved, "c.example", 443)});
  const TempDir folder;
  const std::string named = "clients:\n  one:\n    sources: [10.0.0.1]\n";
  const auto merged = log.learn_into(folder.write("named.yaml", named), {"--dry-run"});
  EXPECT_EQ(without_comments(merged.out), without_comments(named) + "network:\nallow:\n- a.example:443\n");
  EXPECT_TRUE(contains(merged.out, "\n    network:")) << merged;
  EXPECT_TRUE(merged.mentions("the client two gets no rule")) << merged;
  EXPECT_TRUE(merged.mentions("c.example gets no rule")) << merged;
  EXPECT_EQ(log.learn_into(folder.write("plain.yaml", "network: {allow: [c.example]}"), {"--dry-run"}).out,
            "network: {allow: [c.example, a.example:443, b.example:443]}");
}

TEST(LearnInto, DoesNotOpenAllOfAHostThatThePolicyLimits) {
  const Logged log({tunnel(kObserved, "a.example", 443), asked(kObserved, "GET", "a.example", "/docs/1"),
                    asked(kObserved, "POST", "a.example", "/docs/2"),
                    asked(kObserved, "GET", "a.example", "/other"),
                    asked(kObserved, "GET", "a.example", "/*")});
  const TempDir folder;
  const auto merged =
      log.learn_into(folder.write("p.yaml", "network: {allow: [GET a.example/docs]}"), {"--dry-run"});
  EXPECT_EQ(
      merged.out,
      R"(network: {allow: [GET a.example/docs, "POST a.example:443/docs/2$", "GET a.example:443/other$"]})");
  EXPECT_TRUE(merged.mentions("/* gets no rule")) << merged;
}

TEST(LearnInto, LeavesALimitedHostAloneIfExactRulesCannotCoverItsTraffic) {
  Words records = {asked(kObserved, "M-SEARCH", "b.example", "/other")};
  for (int i = 0; i < 65; ++i) {
    for (const char* host : {"a.example", "c.example"})
      records.push_back(asked(kObserved, "GET", host, "/other/" + std::to_string(i)));
  }
  const TempDir folder;
  const auto merged = Logged(records).learn_into(
      folder.write("p.yaml", "network: {allow: [a.example/docs, b.example/docs]}"), {"--dry-run"});
  EXPECT_EQ(merged.out, R"(network: {allow: [a.example/docs, b.example/docs, "GET c.example:443"]})");
  EXPECT_TRUE(merged.mentions("a.example:443 gets no rule")) << merged;
  EXPECT_TRUE(merged.mentions("b.example:443 gets no rule")) << merged;
}

TEST(LearnInto, MakesSoManyRemarks) {
  const TempDir folder;
  const auto file = folder.write("policy.yaml", "network: {deny: [.example]}");
  Words records;
  for (int i = 0; i < 20; ++i)
    records.push_back(tunnel(kObserved, "n" + std::to_string(i) + ".example", 443));
  EXPECT_FALSE(Logged(records).learn_into(file, {"--dry-run"}).mentions("more traffic"));
  records.push_back(tunnel(kObserved, "last.example", 443));
  const auto merged = Logged(records).learn_into(file, {"--dry-run"});
  EXPECT_TRUE(merged.mentions("more traffic") && !merged.mentions("last.example")) << merged;
}

TEST(LearnInto, ChangesNoFileByALogWhoseChainIsBroken) {
  const TempDir folder;
  const auto file = folder.write("policy.yaml", "");
  EXPECT_TRUE(Logged(Words{tunnel(kObserved, "a.example", 443)}).learn_into(file).mentions("is unchanged"));
  EXPECT_EQ(read_text(file), "");
}

TEST(Replay, FailsWhereItCouldNotJudgeTheWholeLog) {
  const auto record = tunnel(kAllowed, "a.example", 443);
  const std::string policy = "network: {allow: [a.example]}";
  EXPECT_EQ(Logged(Words{record}).replay(policy).code, 0);
  EXPECT_EQ(Logged(Words{record, "\"connect"}).replay(policy).code, 1);
  EXPECT_EQ(Logged(Words{"\"start\""}).replay(policy).code, 1);
}

TEST(Replay, ListsEachVerdictThatWouldChange) {
  const Logged log(
      {tunnel(kAllowed, "a.example", 443), tunnel(kAllowed, "a.example", 443),
       lookup(denied("not-allowed"), "x.b.example"),
       tunnel(denied("private-address"), "a.example", 80, R"(,"address":"10.0.0.1","count":5)"),
       tunnel(denied("metadata"), "a.example", 80, R"(,"address":"169.254.77.77")"),
       tunnel(denied("budget"), "a.example", 443), tunnel(denied("name-mismatch"), "a.example", 443),
       R"("redirect",)" + denied("not-allowed") + R"(,"status":302,"location":"https://cdn.b.example/f")"});
  const auto same = log.replay("network: {allow: [a.example]}");
  EXPECT_EQ(same.code, 0) << same;
  EXPECT_TRUE(same.mentions("replayed 10 decisions: 0 would change; 2 more did not rest on rules")) << same;

  const auto changed = log.replay("network: {allow: ['a.example:80', 10.0.0.1, '*.b.example']}");
  EXPECT_EQ(changed.code, 1);
  for (const auto* line : {"allow -> deny  a.example:443  (port", "deny -> allow  a.example:80  (rule",
                           "  x5\n", "deny -> allow  x.b.example (DNS, A)",
                           "deny -> allow  redirect to cdn.b.example:443/f", "9 would change"}) {
    EXPECT_TRUE(changed.mentions(line)) << line << changed;
  }
  EXPECT_TRUE(log.replay("network: {allow: [GET a.example]}")
                  .mentions("unknown: the policy judges each request to a.example:443"));
  EXPECT_EQ(Logged(Words()).replay("").code, 2);
}

}  // namespace
}  // namespace weir::lab
