// The GitHub Action, through action.yml, under a stand-in for GitHub's runner.
#include <gtest/gtest.h>
#include <sys/mount.h>

#include <string>
#include <utility>
#include <vector>

#include "base/kernel.hpp"
#include "tests/lab/dns_server.hpp"
#include "tests/lab/origin.hpp"
#include "tests/lab/weir.hpp"

namespace weir::lab {
namespace {

// Keeps an installation off the machine.
class EmptyFolder {
 public:
  explicit EmptyFolder(const char* path) : path_(path) {
    must(::mount("lab", path, "tmpfs", 0, "mode=755"), path);
  }
  EmptyFolder(const EmptyFolder&) = delete;
  ~EmptyFolder() { ::umount2(path_, MNT_DETACH); }

 private:
  const char* path_;
};

class Action : public testing::Test {
 protected:
  Action() {
    dns.add("*.example", "203.0.113.10");
    job.write("work/weir.yaml", "# Ours.\n" + policy("allow:\n  - a.example  # the registry"));
    job.write("work/.git/config", "");
    // The lab has no root to give, and no AppArmor of its own.
    job.write("bin/sudo", "#!/bin/sh\nshift; exec \"$@\"\n", 0755);
    job.write("bin/aa-enabled", "#!/bin/sh\n", 0755);
    job.write("bin/apparmor_parser", "#!/bin/sh\necho apparmor_parser \"$@\"\n", 0755);
  }

  std::vector<Json> run_steps(const std::string& steps, bool has_weir = true) const {
    const auto path =
        "PATH=" + job / "bin" + (has_weir ? ":" + scratch_path() + "/bin" : "") + ":/usr/bin:/bin";
    return Json::parse_lines(
        output_of({"python3", source_path("tests/e2e/action/runner.py"), source_path(""), job.path()},
                  {.env = {path}, .input = steps}));
  }

  EmptyFolder programs{"/usr/local/bin"}, profiles{"/etc/apparmor.d"};
  DnsServer dns;
  HttpOrigin origin{"203.0.113.10:80"};
  TempDir job;
};

std::string codes_of(const std::vector<Json>& steps) {
  std::string codes;
  for (const auto& step : steps) codes += (codes.empty() ? "" : " ") + step["code"].text();
  return codes;
}

TEST_F(Action, EnforcesAndFailsOnAViolationThatTheStepIgnores) {
  const auto steps = run_steps(R"(
- {uses: weir, with: {policy: weir.yaml, allow: "GET b.example:80\n"}}
- run: curl -fsS http://a.example/ http://b.example/ -o a -o b
- {shell: "weir-shell --allow c.example -- sh -e {0}", run: "curl -f http://c.example/"}
- run: curl -f http://c.example/ || true
- {uses: weir, with: {stage: report}}
)");
  ASSERT_EQ(codes_of(steps), "0 0 0 123 1") << testing::PrintToString(steps);
  EXPECT_EQ(job.read("work/b"), HttpOrigin::kGreeting);
  EXPECT_EQ(origin.requests().size(), 3);
  EXPECT_TRUE(contains(steps[4]["summary"].text(), "not-allowed")) << steps[4];
  EXPECT_TRUE(contains(steps[4]["commands"].text(), "error: a wrapped step violated the policy")) << steps[4];
  const auto denied =
      run_weir({"log", steps[4]["outputs"]["results"].text(), "--denied", "--label", "github.run_id=77"});
  EXPECT_TRUE(denied.mentions("c.example")) << denied;
}

TEST_F(Action, ObservesAndLearnsAPolicyUnderWhichTheJobPasses) {
  const std::string rest =
      "- run: curl -fsS http://a.example/ http://b.example/\n- {uses: weir, with: {stage: report}}";
  const auto observed = run_steps("- {uses: weir, with: {policy: weir.yaml, mode: observe}}\n" + rest);
  ASSERT_EQ(codes_of(observed), "0 0 0") << testing::PrintToString(observed);
  const auto learned = read_text(observed[2]["outputs"]["learned-policy"].text());
  EXPECT_TRUE(contains(learned, "# the registry\n    - \"GET b.example:80\"")) << learned;
  EXPECT_TRUE(contains(observed[2]["summary"].text(), "\n    # Ours.\n")) << observed[2];

  job.write("work/weir.yaml", learned);
  output_of({"rm", "-rf", job / "temp"});
  EXPECT_EQ(codes_of(run_steps("- {uses: weir, with: {policy: weir.yaml}}\n" + rest)), "0 0 0");
}

TEST_F(Action, KeepsVariablesPathsAndCommandsOfABoxFromTheRunner) {
  const std::string script = R"(
  run: |
    printf 'ONE=1\nTWO<<END\na\nb\nEND\n' >>"$GITHUB_ENV"
    echo "$PWD/tools" >>"$GITHUB_PATH"
    printf 'version=1.2\nname=a b\nother=1\n' >>"$GITHUB_OUTPUT"
    printf '# Title\r[a](b)' >>"$GITHUB_STEP_SUMMARY"
    touch ~/kept
    echo '::notice::first'; printf 'x ##[warning]second' >&2
)";
  const std::string show = R"(run: 'echo "[${ONE-}|${TWO-}|${SEEN-}|${GITHUB_TOKEN-}|${PATH%%:*}|$(ls ~)]"')";
  const std::string env = "env: {SEEN: s, GITHUB_TOKEN: t}";
  const auto steps =
      run_steps("- {uses: weir, with: {env: SEEN, outputs: 'version, name'}}\n-" + script + "- {" + env +
                ", " + show + "}\n- {shell: bash, " + env + ", " + show + "}\n- shell: bash" + script);
  ASSERT_EQ(codes_of(steps), "0 0 0 0 0") << testing::PrintToString(steps);
  EXPECT_EQ(steps[1]["outputs"].keys(), Words{"version"});
  EXPECT_TRUE(steps[1]["commands"].text().starts_with("warning: these outputs stay in the box: name other."));
  EXPECT_FALSE(contains(steps[1]["commands"].text(), "first") ||
               contains(steps[1]["commands"].text(), "second"));
  EXPECT_EQ(steps[1]["summary"].text(), "\n    # Title[a](b)\n\n");
  EXPECT_TRUE(contains(steps[2]["log"].text(), "[1|a\nb|s||" + job / "work/tools|kept]")) << steps[2];
  EXPECT_TRUE(contains(steps[3]["log"].text(), "[||s|t|" + job / "temp/weir-action/bin|")) << steps[3];
  // The control: without a box, the runner takes all of it.
  EXPECT_EQ(steps[4]["commands"].text(), "notice: first\nwarning: second\n");
  EXPECT_EQ(steps[4]["outputs"].keys().size(), 3);
}

TEST_F(Action, GuardsWhatLaterStepsOutsideABoxRelyOn) {
  const auto steps = run_steps(R"(
- {uses: weir, with: {policy: weir.yaml}}
- run: "! echo >>.git/config && ! echo >>weir.yaml && ! mv .git old && ln -s ../bin out"
- {run: "true", working-directory: out}
- {shell: bash, run: 'echo "$PWD/tools" >>"$GITHUB_PATH"'}
- run: "true"
)");
  ASSERT_EQ(codes_of(steps), "0 0 1 0 1") << testing::PrintToString(steps);
  EXPECT_TRUE(contains(steps[2]["commands"].text(), "must lie in the workspace"));
  EXPECT_TRUE(contains(steps[4]["commands"].text(), "which the box can write"));
}

TEST_F(Action, TakesSoMuchOutputFromAStepAndCanBeCancelled) {
  const auto steps = run_steps(R"(
- {uses: weir, with: {outputs: a}}
- run: printf 'a=%065533d\n' 0 >>"$GITHUB_OUTPUT"
- run: printf 'a=%065534d\n' 0 >>"$GITHUB_OUTPUT"; exit 7
- {run: echo ready; exec sleep 600, cancel-at: ready}
- run: kill -INT $$
)");
  ASSERT_EQ(codes_of(steps), "0 0 7 143 130") << steps[3];
  EXPECT_TRUE(steps[1]["outputs"].has("a"));
  EXPECT_FALSE(steps[2]["outputs"].has("a"));
  EXPECT_TRUE(contains(steps[2]["commands"].text(), "larger than 64 KiB"));
}

TEST_F(Action, InstallsAnArchiveWithTheAppArmorProfile) {
  // A script stands for the program, which is too large to pack here.
  job.write("weir-1/bin/weir", "#!/bin/sh\nexec " + weir_path() + " \"$@\"\n", 0755);
  output_of({"tar", "-czf", "work/weir.tar.gz", "weir-1"}, {.cwd = job.path()});
  write_text("/etc/apparmor.d/abi/4.0", "");
  const auto sum = output_of({"sha256sum", job / "work/weir.tar.gz"}).substr(0, 64);
  const auto url = "archive: 'file://" + job / "work/weir.tar.gz'";
  const auto refused = run_steps(
      "- {uses: weir, with: {" + url + "}}\n- {uses: weir, with: {" + url + ", sha256: abc}}", false);
  EXPECT_TRUE(contains(refused[0]["commands"].text(), "needs the input sha256")) << refused[0];
  EXPECT_TRUE(contains(refused[1]["commands"].text(), "does not have the checksum")) << refused[1];
  EXPECT_FALSE(exists("/usr/local/bin/weir"));

  const auto steps =
      run_steps("- {uses: weir, with: {" + url + ", sha256: '" + sum + "'}}\n- run: test $WEIR_RUN", false);
  ASSERT_EQ(codes_of(steps), "0 0") << testing::PrintToString(steps);
  EXPECT_EQ(read_text("/usr/local/bin/weir"), job.read("weir-1/bin/weir"));
  EXPECT_EQ(read_text("/etc/apparmor.d/weir"), read_text(source_path("packaging/apparmor/weir")));
  EXPECT_TRUE(contains(steps[0]["log"].text(), "apparmor_parser --replace /etc/apparmor.d/weir"));
}

TEST_F(Action, RefusesAWeirThatIsTooOldOrDoesNotRun) {
  for (const auto& [script, cause] :
       {std::pair{"echo weir 0.1.0", "needs weir 0.2.0 or later"}, {"exit 126", "does not run here"}}) {
    job.write("bin/weir", std::string("#!/bin/sh\n") + script, 0755);
    const auto steps = run_steps("- {uses: weir}");
    EXPECT_EQ(codes_of(steps), "1");
    EXPECT_TRUE(contains(steps[0]["commands"].text(), cause)) << steps[0];
  }
}

TEST_F(Action, ExplainsBadInput) {
  job.write("work/observe.yaml", "network: {mode: observe}");
  const auto steps = run_steps(R"(
- {uses: weir, with: {stage: report}}
- {uses: weir, with: {mode: "block\n::notice::x"}}
- {uses: weir, with: {policy: missing.yaml}}
- {uses: weir, with: {policy: observe.yaml}}
- {uses: weir, with: {fail-on: always}}
- {uses: weir}
- {uses: weir, with: {stage: report}}
)");
  ASSERT_EQ(codes_of(steps), "1 1 1 1 1 0 1") << testing::PrintToString(steps);
  const Words causes = {"nothing to report",       "not \"block%0A::notice::x\"",
                        "there is no policy",      "mode: observe",
                        "fail-on takes",           "",
                        "no step has run in a box"};
  for (std::size_t i = 0; i < causes.size(); ++i)
    EXPECT_TRUE(contains(steps[i]["commands"].text(), causes[i])) << steps[i];
}

}  // namespace
}  // namespace weir::lab
