#include <gtest/gtest.h>

#include <csignal>

#include "tests/e2e/launcher/support.hpp"

namespace weir::lab {
namespace {

struct Overlay : testing::Test, Workspace {
  Overlay() {
    for (const auto* name : {"edited", "removed", "untouched", "old/a", "old/deep/b"})
      work.write(name, "one\ntwo\n");
  }

  // Returns the run's id.
  std::string stage(const std::string& script) {
    const auto outcome = run({"--overlay", "."}, {"sh", "-ec", script});
    EXPECT_EQ(outcome.code, 0) << outcome;
    EXPECT_TRUE(outcome.mentions("staged in run")) << outcome;
    return record("start")["run"].text();
  }

  void on_host(const std::string& script) const { output_of({"sh", "-ec", script}, surroundings()); }
  std::string state_of(const TempDir& folder) const {
    return output_of(
        shell("find . -mindepth 1 -printf '%p %y %m %l\\n' | sort; find . -type f | sort | xargs cat"),
        {.cwd = folder.path()});
  }
};

TEST_F(Overlay, TheFolderIsUntouchedUntilApplyAndThenIsAsIfTheCommandHadRunInIt) {
  const std::string script =
      "echo three >> edited; rm removed; chmod 755 untouched; mv old renamed; mkdir -p old new/empty; echo x "
      "> old/a; "
      "ln -s edited link; mkdir removed; echo y > removed/file; rm -r renamed/deep; echo z > renamed/deep";
  const TempDir expected;
  on_host("cp -a . " + expected.path() + "; cd " + expected.path() + "; " + script);
  const auto before = state_of(work);

  stage(script);
  EXPECT_EQ(state_of(work), before);
  EXPECT_EQ(
      log()
          .all({{"event", "file"}, {"path", work / "old/deep/b"}, {"change", "deleted"}, {"staged", "true"}})
          .size(),
      1U);
  const auto applied = weir({"apply"});
  EXPECT_EQ(applied.code, 0) << applied;
  EXPECT_EQ(state_of(work), state_of(expected));
  EXPECT_TRUE(weir({"diff"}).mentions("nothing staged"));
}

TEST_F(Overlay, DiffShowsAPatchInWhichHostileTextStaysText) {
  stage(
      "printf 'one\\n\\033[2Kthree\\n' > edited; rm removed; printf '\\0' > binary; touch untouched; chmod 0 "
      "binary");
  EXPECT_EQ(weir({"diff"}).out,
            "created  binary\n(not shown: it is not text, or too large)\n"
            "modified edited\n--- a/edited\n+++ b/edited\n@@ -1,2 +1,2 @@\n one\n-two\n+\\x1b[2Kthree\n"
            "deleted  removed\n--- a/removed\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-one\n-two\n");
  EXPECT_EQ(weir({"diff", "--stat", "removed"}).out, "deleted  removed\n");
}

TEST_F(Overlay, ApplyingSomePathsLeavesTheRestStaged) {
  stage("echo new > edited; mkdir -p a/b; echo 1 > a/b/wanted; echo 2 > a/b/other");
  const auto outcome = weir({"apply", "a/b/wanted"});
  EXPECT_EQ(outcome.code, 0);
  EXPECT_TRUE(outcome.mentions("applied 1 change; 2 still staged")) << outcome;
  EXPECT_EQ(work.read("a/b/wanted"), "1\n");
  EXPECT_EQ(weir({"diff", "--stat"}).out, "created  a/b/other\nmodified edited\n");
  EXPECT_EQ(weir({"apply", "typo"}).code, 2);
  EXPECT_EQ(weir({"apply", ".."}, {.cwd = work / "old"}).code, 0);
  EXPECT_EQ(work.read("edited"), "new\n");
}

TEST_F(Overlay, NothingThatChangedOnTheHostMeanwhileIsOverwrittenOrDropped) {
  stage("echo box > edited; rm -r removed old; echo box > both; echo box > fine");
  on_host("for name in edited removed both old/added; do echo host > $name; done");
  const auto outcome = weir({"apply"});
  EXPECT_EQ(outcome.code, 1);
  EXPECT_TRUE(outcome.mentions("not applied: edited: it has changed on the host")) << outcome;
  for (const auto* name : {"edited", "removed", "both", "old/added"})
    EXPECT_EQ(work.read(name), "host\n") << name;
  EXPECT_EQ(work.read("fine"), "box\n");
  EXPECT_FALSE(exists(work / "old/a"));
  EXPECT_TRUE(weir({"diff", "both"}).mentions("+box"));
}

TEST_F(Overlay, ApplyFollowsNoSymlinkOutAndMakesNoSpecialFile) {
  const TempDir elsewhere;
  elsewhere.write("victim", "safe");
  on_host("ln -s " + elsewhere.path() + " way-out");
  stage(
      "rm way-out; mkdir way-out; echo x > way-out/victim; echo x > old/victim; mkfifo fifo; "
      "cp /bin/true set-id; chmod 4755 set-id");
  on_host("rm -r old; ln -s " + elsewhere.path() + " old");
  const auto outcome = weir({"apply"});
  EXPECT_EQ(outcome.code, 1);
  EXPECT_EQ(elsewhere.read("victim"), "safe");
  EXPECT_EQ(work.read("way-out/victim"), "x\n");
  EXPECT_TRUE(outcome.mentions("not applied: fifo: it is a special file")) << outcome;
  EXPECT_FALSE(exists(work / "fifo"));
  EXPECT_EQ(outside({"stat", "-c%a", "set-id"}).out, "755\n");
}

TEST_F(Overlay, AnEarlierRunIsKeptNamedAndDiscardedOnlyByName) {
  const auto first = stage("echo first > edited; mkdir -p shut/in; chmod 0 shut/in shut");
  EXPECT_FALSE(run({"--overlay", "."}, {"cat", "edited"}).mentions("staged"));
  const auto idle = weir({"discard"});
  EXPECT_EQ(idle.code, 0);
  EXPECT_TRUE(idle.mentions("--run " + first)) << idle;
  EXPECT_TRUE(weir({"diff", first}).mentions("+first"));
  EXPECT_EQ(weir({"discard", first}).code, 0);
  EXPECT_EQ(weir({"apply", "--run", first}).code, 1);
  EXPECT_EQ(work.read("edited"), "one\ntwo\n");
}

TEST_F(Overlay, ARepositoryIsAppliedWholeOrNotAtAllAndForceOverrulesTheHost) {
  for (const auto* name : {".git/index", ".git/refs/heads/main"}) work.write(name, "old");
  stage("for name in .git/index .git/refs/heads/main edited; do echo box > $name; done");
  work.write(".git/index", "host");
  const auto refused = weir({"apply"});
  EXPECT_TRUE(refused.code == 1 && refused.mentions("all of .git") && refused.mentions("--force")) << refused;
  EXPECT_EQ(work.read(".git/refs/heads/main") + work.read("edited"), "oldbox\n");
  EXPECT_EQ(weir({"discard"}, {.cwd = home.path()}).code, 2);
  EXPECT_EQ(weir({"apply", "--force", ".git"}).code, 0);
  EXPECT_EQ(work.read(".git/index") + work.read(".git/refs/heads/main"), "box\nbox\n");
}

TEST_F(Overlay, AFoldersModeHardLinksAndAFileThatBecameAFolderAreApplied) {
  on_host("ln removed twin");
  stage("chmod 700 old; rm removed twin edited; mkdir edited; touch edited/inner");
  EXPECT_EQ(weir({"apply", "edited/inner"}).code, 0);
  const auto rest = weir({"apply"});
  EXPECT_EQ(rest.code, 0) << rest;
  EXPECT_EQ(outside(shell("stat -c%a old; ls . edited")).out,
            "700\n.:\nedited\nold\nuntouched\n\nedited:\ninner\n");
}

TEST_F(Overlay, WorkSurvivesTheDeathOfWeirAndIsNotAppliedWhileItRuns) {
  auto box = start({"--overlay", "."}, shell("echo work > edited; echo written; sleep 60"));
  box.await_output("written");
  EXPECT_TRUE(weir({"apply"}).mentions("is still going"));
  box.signal(SIGKILL);
  box.wait();
  EXPECT_EQ(weir({"apply"}).code, 0);
  EXPECT_EQ(work.read("edited"), "work\n");
}

TEST_F(Overlay, ThePolicyCannotBeChangedThroughIt) {
  work.write("conf/policy.yaml", "");
  run({"--overlay", ".", "-p", "conf/policy.yaml"},
      shell("echo x > conf/policy.yaml; rm -rf conf; mv conf aside; touch new"));
  EXPECT_FALSE(contains(weir({"diff", "--stat"}).out, " conf/policy.yaml"));
  EXPECT_EQ(weir({"apply"}).code, 0);
  EXPECT_EQ(work.read("conf/policy.yaml"), "");
  EXPECT_TRUE(exists(work / "new"));
}

}  // namespace
}  // namespace weir::lab
