#include <fmt/core.h>
#include <gtest/gtest.h>

#include <csignal>

#include "tests/audit/strict_schema.hpp"
#include "tests/lab/dns_server.hpp"
#include "tests/lab/origin.hpp"
#include "tests/lab/weir.hpp"

namespace weir::lab {
namespace {

int fetch(const Serve& gate, const std::string& host, const std::string& path = "/") {
  Connection client(gate.address());
  return round_trip(client, request(fmt::format("GET http://{}{}", host, path), host)).status;
}

struct LogCommand : testing::Test {
  LogCommand() { dns.add("a.example", "203.0.113.1"); }

  DnsServer dns;
  HttpOrigin origin{"203.0.113.1:80"};
  TempDir folder;
  std::string path = folder / "gate.jsonl";
};

TEST_F(LogCommand, AccountsForEveryRequestAcrossRotationAKillAndARestart) {
  const auto rules = policy("allow: [a.example]", "audit: {rotate: 2KiB, keep: 50}");
  for (const bool killed : {true, false}) {
    Serve gate(rules, {"--log", path});
    for (int i = 0; i < 10; ++i) EXPECT_EQ(fetch(gate, "a.example"), 200);
    if (killed) gate.process().signal(SIGKILL);
    gate.stop();
    const auto verdict = run_weir({"log", "verify", folder.path()});
    EXPECT_EQ(verdict.code, killed ? 1 : 0) << verdict;
    EXPECT_TRUE(verdict.mentions(killed ? "unfinished" : "without its closing record")) << verdict;
  }
  EXPECT_TRUE(exists(path + ".3"));
  const auto requests = run_weir({"log", "--json", "--event", "request", folder.path()}).out;
  EXPECT_EQ(Json::parse_lines(requests).size(), origin.requests().size());
  EXPECT_TRUE(run_weir({"log", path}).mentions("has older, rotated files"));
  const auto valid = validate_records(run_weir({"log", "--json", folder.path()}).out);
  EXPECT_EQ(valid.code, 0) << valid;
}

TEST_F(LogCommand, FollowsALiveGateThroughRotationInColourOnATerminal) {
  const Serve gate(policy("allow: [a.example]", "audit: {rotate: 1KiB}"), {"--log", path});
  Process follower({weir_path(), "log", "--follow", path}, {.env = {"TERM=xterm"}, .pty = true});
  follower.await_output("weir serve");
  for (int i = 0; i < 8; ++i) fetch(gate, fmt::format("n{}.example", i));
  for (int i = 0; i < 8; ++i) follower.await_output(fmt::format("GET n{}.example", i));
  EXPECT_TRUE(exists(path + ".2"));
  EXPECT_TRUE(follower.so_far().mentions("\x1b[1;31mdeny"));
}

TEST_F(LogCommand, MergesTwoGatesOneOfThemFromStandardInput) {
  Serve one(policy(""), {"--log", path});
  Serve other(policy(""), {"--log", "-"});
  for (int i = 0; i < 4; ++i) fetch(i % 2 == 0 ? one : other, fmt::format("n{}.example", i));
  one.stop();
  const auto merged = run_weir({"log", "--csv", "--denied", "-", path}, {.input = other.stop().out});
  EXPECT_EQ(merged.err, "");
  std::size_t at = 0;
  for (int i = 0; i < 4; ++i) at = merged.out.find(fmt::format(",n{}.example,", i), at);
  EXPECT_NE(at, std::string::npos) << merged;
}

TEST_F(LogCommand, SumsTheBytesOfWhatAFilterOnDecisionsSelects) {
  Serve gate(policy("mode: observe"), {"--log", path});
  EXPECT_EQ(fetch(gate, "a.example"), 200);
  gate.stop();
  const auto sent = [&](const Words& filter) {
    return Json::parse(run_weir(Words{"log", "summary", "--json", path} + filter).out)["total"]["bytes_up"]
        .number();
  };
  EXPECT_GT(sent({}), 0);
  EXPECT_EQ(sent({"--denied"}), sent({}));
  EXPECT_EQ(sent({"--decision", "allow"}), 0);
}

TEST_F(LogCommand, ShowsProgressOnlyOnATerminal) {
  const std::string line = R"({"v":1,"time":"2026-03-14T00:00:00.000000Z","event":"dns"})";
  const auto slow_read = shell(fmt::format(
      "(echo '{0}'; sleep 1; yes '{0}' | head -n 20000) | {1} log - --denied", line, weir_path()));
  // The pause may be over before a busy machine has started weir.
  EXPECT_TRUE(eventually(
      [&] { return run(slow_read, {.env = {"TERM=xterm"}, .pty = true}).mentions("weir: read "); }));
  EXPECT_EQ(run(slow_read).err, "weir: no record matches\n");
}

TEST_F(LogCommand, RefusesBadUsageWithTheCure) {
  Serve(policy(""), {"--log", path}).stop();
  const auto before = read_text(path);
  const std::vector<std::pair<Words, const char*>> cases = {
      {{}, "there is no run"},
      {{"missing.jsonl"}, "No such file"},
      {{path, "--since", "03/04/2026"}, "2026-03-14"},
      {{path, "--event", "conect"}, R"(did you mean "connect")"},
      {{path, "--json", "--csv"}, "not both"},
      {{"verify", path, "--key", path}, "not an Ed25519 key"},
      {{"report", path, "-o", path}, "is an audit log"},
      {{"summary", folder.write("notes.txt", "hello\n")}, "is this a weir log?"},
      {{"--denied", "summary", path}, "after"},
      {{path, "verify"}, "after"},
  };
  for (const auto& [words, cure] : cases) {
    const auto outcome = run_weir(Words{"log"} + words, {.env = {"XDG_STATE_HOME=" + folder.path()}});
    EXPECT_EQ(outcome.code, 2) << outcome;
    EXPECT_TRUE(outcome.mentions(cure)) << outcome;
  }
  EXPECT_EQ(read_text(path), before);
}

}  // namespace
}  // namespace weir::lab
