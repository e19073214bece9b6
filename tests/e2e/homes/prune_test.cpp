#include <filesystem>

#include "tests/e2e/homes/fixture.hpp"

namespace weir::lab {
namespace {

class Prune : public AtHome {
 protected:
  // Gives its log.
  std::string add_old_run(int number, int days) const {
    auto log = state("20200101-000000-" + std::to_string(10'000'000 + number) + "/audit.jsonl");
    write_text(log, "");
    std::filesystem::last_write_time(log,
                                     std::filesystem::file_time_type::clock::now() - std::chrono::days(days));
    return log;
  }
};

TEST_F(Prune, ItRemovesOldRunsButNoLiveOneNoStagedWorkAndNoLogElsewhere) {
  const auto old = add_old_run(1, 31), recent = add_old_run(2, 29);
  ASSERT_EQ(in_box({"--overlay", ".", "--home", "work"}, "touch made ~/kept").code, 0);
  ASSERT_EQ(in_box({"--log", home_ / "own.jsonl"}, "true").code, 0);
  auto live = waiting_box({}, "true", "true");

  EXPECT_TRUE(weir({"prune", "--dry-run"}).mentions("20200101-000000-10000001\nwould remove 1 run"));
  EXPECT_TRUE(exists(old));
  EXPECT_TRUE(weir({"prune"}).mentions("removed 1 run"));
  EXPECT_TRUE(!exists(old) && exists(recent));
  const auto all = weir({"prune", "--older-than", "0"});
  EXPECT_TRUE(all.mentions("removed 2 runs") && all.mentions("still going") && all.mentions("staged work"))
      << all;
  EXPECT_TRUE(exists(home_ / "own.jsonl") && exists(state("homes/work/files/kept")));
  live.write("\n");
  EXPECT_EQ(live.wait().code, 0);
  EXPECT_EQ(weir({"apply"}).code, 0);
  EXPECT_TRUE(exists(project_ + "/made"));
}

TEST_F(Prune, ALargeStateFolderDrawsOneHintADayAndLosesNothing) {
  const auto log = add_old_run(0, 400);
  EXPECT_FALSE(in_box({}, "true").mentions("weir prune"));
  std::filesystem::resize_file(log, 1 << 30);
  EXPECT_TRUE(in_box({}, "true").mentions("of logs\n"));
  EXPECT_FALSE(in_box({}, "true").mentions("weir prune"));

  std::filesystem::resize_file(log, 0);
  std::filesystem::remove(state("prune-hint"));
  for (int number = 1; number < 1000; ++number) add_old_run(number, 400);
  EXPECT_TRUE(in_box({}, "true").mentions("weir prune --older-than"));
  EXPECT_TRUE(exists(log));
}

TEST_F(Prune, ManyLogsAreMeasuredOnceADay) {
  for (int number = 1; number <= 20; ++number) add_old_run(number, 400);
  EXPECT_FALSE(in_box({}, "true").mentions("weir prune"));
  std::filesystem::resize_file(add_old_run(0, 400), 1 << 30);
  EXPECT_FALSE(in_box({}, "true").mentions("weir prune"));
  std::filesystem::last_write_time(state("prune-hint"),
                                   std::filesystem::file_time_type::clock::now() - std::chrono::days(2));
  EXPECT_TRUE(in_box({}, "true").mentions("of logs\n"));
}

TEST_F(Prune, LargeHomesDrawAHintToo) {
  using namespace std::string_literals;
  const auto note = "bytes\0"s + std::to_string(std::uint64_t{10} << 30) + '\0';
  write_text(state("homes/one/size"), note);
  EXPECT_FALSE(in_box({}, "true").mentions("weir home"));
  write_text(state("homes/two/size"), note);
  EXPECT_TRUE(in_box({}, "true").mentions("20 GiB in lasting homes"));
}

}  // namespace
}  // namespace weir::lab
