#include "launcher/files/baseline.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <filesystem>
#include <optional>
#include <set>

#include "tests/lab/files.hpp"

namespace weir::launcher {
namespace {

// Each test runs with every stamp taken at the start, and with none.
class BaselineOfTree : public testing::TestWithParam<std::size_t> {
 protected:
  using Lines = std::set<std::string>;

  Baseline& list() { return baseline.emplace(top.path(), GetParam()); }

  Lines changes() {
    const auto now = baseline->walk_again();
    Lines lines;
    for (const auto& change :
         changes_between(flatten(baseline->tree(), &now), flatten(now, &baseline->tree()), ""))
      lines.insert(fmt::format("{} {}", to_string(change.kind), change.path));
    return lines;
  }

  void move(const std::string& from, const std::string& to) const {
    std::filesystem::rename(top / from, top / to);
  }

  lab::TempDir top;
  std::optional<Baseline> baseline;
};

INSTANTIATE_TEST_SUITE_P(Stamps, BaselineOfTree, testing::Values(SIZE_MAX, 0));

TEST_P(BaselineOfTree, ShowsAWriteThatKeepsTheSizeAndPutsTheModificationTimeBack) {
  for (const auto* name : {"a/kept", "a/written"}) top.write(name, "old");
  const auto time = std::filesystem::last_write_time(top / "a/written");
  list();
  top.write("a/written", "new");
  std::filesystem::last_write_time(top / "a/written", time);
  EXPECT_EQ(changes(), Lines{"modified a/written"});
}

TEST_P(BaselineOfTree, ShowsNewNamesInAFolderWhoseModificationTimeIsPutBack) {
  for (const auto* name : {"a/gone", "a/turned", "a/kept"}) top.write(name, "");
  const auto time = std::filesystem::last_write_time(top / "a");
  list();
  move("a/gone", "a/new");
  std::filesystem::remove(top / "a/turned");
  top.write("a/turned/inner", "");
  std::filesystem::last_write_time(top / "a", time);
  EXPECT_EQ(changes(),
            (Lines{"deleted a/gone", "created a/new", "deleted a/turned", "created a/turned/inner"}));
}

TEST_P(BaselineOfTree, ShowsOldFilesThatCameInWithTheirFolder) {
  for (const auto* name : {"a/b/config", "spare/b/config"}) top.write(name, "");
  list();
  move("a", "aside");
  move("spare", "a");
  move("aside", "spare");
  EXPECT_EQ(changes(), (Lines{"modified a/b/config", "modified spare/b/config"}));
}

TEST_P(BaselineOfTree, ShowsNothingOfAFolderThatWasAwayWhileTheStampsWereTaken) {
  top.write("a/file", "");
  list();
  move("a", "aside");
  baseline->complete();
  move("aside", "a");
  EXPECT_EQ(changes(), Lines());
}

TEST_P(BaselineOfTree, NeverTakesWhatWasWrittenLaterForRoomThatWasInUse) {
  top.write("kept", std::string(100'000, 'a'));
  top.write("grown", "");
  const auto at_start = scan_tree(top.path()).disk_bytes;
  list();
  top.write("grown", std::string(100'000, 'a'));
  baseline->complete();
  EXPECT_EQ(flatten(baseline->tree()).disk_bytes, at_start);
}

TEST_P(BaselineOfTree, MissesNothingInATreeThatTakesSeveralThreads) {
  for (int file = 0; file < 900; ++file) top.write(fmt::format("{}/{}/{}", file % 10, file % 100, file), "");
  const auto is_file = [](const TreeNode& node) { return S_ISREG(node.stamp.mode); };
  EXPECT_EQ(find_paths(list().tree(), is_file).size(), 900U);
  top.write("9/99/899", "new");
  EXPECT_EQ(changes(), Lines{"modified 9/99/899"});
  EXPECT_EQ(scan_tree(top.path(), 800).unseen, scan_tree(top.path(), 800).unseen);
}

}  // namespace
}  // namespace weir::launcher
