#include <gtest/gtest.h>

#include <algorithm>
#include <string>

#include "base/text.hpp"
#include "tests/lab/weir.hpp"

namespace weir::lab {
namespace {

Outcome run_labelled(const std::string& log, const Words& labels, const Launch& launch = {}) {
  Words flags = {"run", "--log", log};
  for (const auto& label : labels) flags = flags + Words{"--label", label};
  return run_weir(flags + Words{"--", "true"}, launch);
}

TEST(Labels, GoIntoTheStartRecordWithTheMachineAndThePod) {
  const Launch pod{.env = {"WEIR_POD_NAME=gate-0", "WEIR_POD_NAMESPACE=ci", "WEIR_NODE_NAME="}};
  Serve gate(policy("allow: []"), {"--label", "team=web", "--label", "note=a=\"b\"\x1b"}, pod);
  const auto start = gate.log().await({{"event", "start"}, {"pod", "gate-0"}, {"namespace", "ci"}});
  EXPECT_EQ(start["labels"]["team"].text(), "web");
  EXPECT_EQ(start["labels"]["note"].text(), "a=\"b\"\x1b");
  EXPECT_EQ(start["machine"].text(), trim(output_of({"uname", "-n"})));
  EXPECT_FALSE(contains(gate.log().text(), "\"node\""));
  gate.stop();
  const auto table = run_weir({"log", gate.log().path(), "--label", "pod=gate-0"});
  EXPECT_TRUE(table.mentions("pod gate-0, namespace ci, note=a=\"b\"\\x1b, team=web")) << table;
}

TEST(Labels, SelectWholeRunsAndAMergedTableNamesThem) {
  const TempDir logs;
  ASSERT_EQ(run_labelled(logs / "a.jsonl", {"team=web", "job=1"}).code, 0);
  ASSERT_EQ(run_labelled(logs / "a.jsonl", {"team=web", "job=2"}).code, 0);
  ASSERT_EQ(run_labelled(logs / "b.jsonl", {"team=db", "job=1"}).code, 0);
  const auto exits = [&](const Words& filter) {
    return std::ranges::count(run_weir(Words{"log", logs.path(), "--json", "--event", "exit"} + filter).out,
                              '\n');
  };
  EXPECT_EQ(exits({"--label", "team=web"}), 2);
  EXPECT_EQ(exits({"--label", "team=web", "--label", "job=1"}), 1);
  EXPECT_EQ(exits({"--label", "team=web", "--label", "team=db"}), 3);
  EXPECT_EQ(exits({"--label", "other=web"}), 0);

  const auto table = [&](const std::string& name) { return run_weir({"log", name, "--event", "exit"}).out; };
  const auto run = Records(logs / "b.jsonl").await({})["run"].text();
  EXPECT_TRUE(contains(table(logs.path()), run + "  exit"));
  EXPECT_FALSE(contains(table(logs / "b.jsonl"), run));
  EXPECT_TRUE(
      contains(table(logs / "a.jsonl"), Records(logs / "a.jsonl").await({})["run"].text() + "  exit"));
}

TEST(Labels, AreBoundedAndABadOneIsExplained) {
  const TempDir logs;
  const auto with = [&](const Words& labels) { return run_labelled(logs / "log", labels); };
  for (const auto* label : {"team", "=web", "my team=web"}) {
    EXPECT_TRUE(with({label}).mentions("--label takes KEY=VALUE")) << label;
    EXPECT_TRUE(run_weir({"log", "-", "--label", label}).mentions("--label takes KEY=VALUE")) << label;
  }
  EXPECT_TRUE(with({"a=1", "a=2"}).mentions("has two values"));
  const Words most(32, "a=" + std::string(510, 'x'));
  EXPECT_EQ(with(most).code, 0);
  EXPECT_TRUE(with(most + Words{"b=1"}).mentions("at most 32 times"));
  EXPECT_TRUE(with({most.front() + "x"}).mentions("at most 512 bytes"));
}

}  // namespace
}  // namespace weir::lab
