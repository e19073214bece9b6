#include <fmt/core.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "launcher/files/walk.hpp"
#include "launcher/git/config.hpp"
#include "launcher/git/harmless.hpp"
#include "launcher/git/index.hpp"
#include "launcher/git/repository.hpp"
#include "tests/lab/files.hpp"
#include "tests/lab/process.hpp"

namespace weir::launcher {
namespace {

// As `git config --list -z` prints them.
std::string listed(const std::vector<GitSetting>& settings) {
  std::string text;
  for (const auto& setting : settings)
    text += setting.key + (setting.value ? "\n" + *setting.value : "") + '\0';
  return text;
}

lab::Outcome listed_by_git(const std::string& text) {
  return lab::run({"git", "config", "--file", "-", "--list", "-z"}, {.input = text});
}

TEST(GitConfig, IsReadAndWrittenAsGitDoes) {
  const std::vector<std::string> pieces = {"\n",        "\r\n",      "\n[User] ", "\n[a \"B.\\\"c\\d\"]",
                                           "\n[a.B]\n", "\nName = ", "\nk-1=",    "\nalone\n",
                                           "\"a #;\"",  "\" \t \"",  "\\\n",      "\\n\\t\\\\",
                                           "\\\"",      " ",         "word",      " # \\",
                                           ";c",        "=",         "[x]",       "\xc3\xa9"};
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 150; ++round) {
    std::string text = "[s]\nk = ";
    for (int count = 0; count < 8; ++count) text += pieces[random() % pieces.size()];
    const auto expected = listed_by_git(text);
    if (expected.code != 0) continue;
    ++accepted;
    const auto settings = parse_git_config(text);
    EXPECT_EQ(listed(settings), expected.out) << text;
    std::string written;
    for (const auto& setting : settings) written += format_git_setting(setting);
    EXPECT_EQ(listed_by_git(written).out, expected.out) << written;
  }
  EXPECT_GT(accepted, 30);
}

TEST(GitConfig, ALineThatGitRefusesHidesNoneBehindIt) {
  EXPECT_EQ(listed(parse_git_config("\xef\xbb\xbf[core]\n?\na = \"open\nb = \\q\nhooksPath = x")),
            std::string("core.hookspath\nx") + '\0');
}

TEST(GitConfig, OnlyWhatIsKnownToBeHarmlessIsCopied) {
  const auto is_copied = [](const std::string& text) { return is_harmless(parse_git_config(text).at(0)); };
  for (const auto* text :
       {"[user] email = a@b", "[init] defaultBranch = main", "[color \"diff\"] new = green",
        "[alias] s = status -s", "[filter \"lfs\"] process = git-lfs filter-process",
        "[url \"https://a.example/b/\"] insteadOf = git@a:"}) {
    EXPECT_TRUE(is_copied(text)) << text;
  }
  for (const auto* text : {"[credential] helper = store",
                           "[http \"https://a\"] extraHeader = t",
                           "[sendemail] smtpPass = t",
                           "[user] signingKey = k",
                           "[commit] gpgSign",
                           "[core] sshCommand = x",
                           "[core] fsmonitor = x",
                           "[remote \"a\"] url = https://t@a",
                           "[branch \"a\"] remote = https://t@a",
                           "[remote] pushDefault = https://t@a",
                           "[alias] a = !x",
                           "[alias] a = -c a.b=t push",
                           "[alias] a = push https://t@a",
                           "[alias] a = push -o t",
                           "[filter \"lfs\"] clean = TOKEN=t git-lfs",
                           "[url \"https://u:t@a/\"] insteadOf = a:",
                           "[url \"https://a/?t\"] insteadOf = a:",
                           "[url \"https://a/0123456789abcdef/\"] insteadOf = a:",
                           "[url \"https://a/\"] insteadOf = https://t@a/",
                           "[url \"git@a:\"] insteadOf = https://a/",
                           "[new] key = t"}) {
    EXPECT_FALSE(is_copied(text)) << text;
  }
}

struct GitHooks : testing::Test {
  std::set<std::string> hooks() const {
    return find_git_files({.home = top / "home"}, top.path(), walk_tree(top.path())).hooks;
  }

  lab::TempDir top;
};

TEST_F(GitHooks, NoCrowdOfFilesHidesOne) {
  for (int i = 0; i < 1100; ++i) top.write(".git/hooks/" + std::to_string(i), "");
  std::filesystem::create_symlink("../../script", top / ".git/hooks/pre-commit");
  EXPECT_EQ(hooks().size(), 2U);
}

TEST_F(GitHooks, AreFoundThroughIncludesEvenInACircle) {
  top.write(".git/config", "[includeIf \"onbranch:x\"] path = ../more");
  top.write("more", "[include] path = more\n[core] hooksPath = mine");
  EXPECT_TRUE(hooks().contains(top / "mine"));
}

TEST_F(GitHooks, AConfigurationTooLargeToSearchRefusesTheRun) {
  top.write(".git/empty", "");
  std::string includes, repeats = "[a \"" + std::string(100'000, 'a') + "\"]\n";
  for (std::size_t count = 0; count < kMaxGitConfigFiles; ++count) includes += "[include] path = empty\n";
  for (int count = 0; count < 200; ++count) repeats += "b\n";
  for (const auto& text : {std::string(1 << 20, '\n'), includes, repeats}) {
    top.write(".git/config", text + "[core]\nhooksPath = hooks\n");
    EXPECT_THROW(hooks(), Failure);
  }
}

TEST(GitIndex, IsMarkedByteForByteAsGitMarksIt) {
  for (const auto* hash : {"sha1", "sha256"}) {
    for (const auto* version : {"2", "4"}) {
      const lab::TempDir top;
      for (std::string name = "k"; name.size() < 10; name += 'y') top.write("keys/" + name, "");
      for (const auto& name :
           {std::string(".env"), std::string(".envrc"), std::string(200, 'k'), std::string("keys2")})
        top.write(name, "");
      const auto git = [&](const std::string& script) {
        lab::output_of({"sh", "-ec", script}, {.cwd = top.path()});
        return top.read(".git/index");
      };
      const auto plain =
          git(fmt::format("git init -q --object-format={}; touch -d @1 .env* k* keys/*; git add -A; "
                          "git update-index --index-version {}",
                          hash, version));
      const auto marked = set_skip_worktree(plain, {".env", "keys", "missing"}, true).value();
      EXPECT_EQ(marked.changed.size(), 10U);
      EXPECT_TRUE(marked.index == git("git update-index --skip-worktree .env keys/*")) << hash << version;
      EXPECT_TRUE(set_skip_worktree(marked.index, marked.changed, false)->index == plain);
      EXPECT_TRUE(set_skip_worktree(marked.index, {"keys"}, true)->changed.empty());
      for (std::size_t size = 0; size < plain.size(); ++size)
        EXPECT_FALSE(set_skip_worktree(plain.substr(0, size), {".env"}, true)) << size;
    }
  }
}

TEST(GitIndex, NamesThatUnpackToMoreThanTheLimitAreRefused) {
  using namespace std::string_literals;
  const auto of_entries = [](std::size_t count) {
    const auto head = std::string(60, '\1') + "\x0f\xa0\0"s;  // a name of 4,000 bytes, with nothing cut
    auto index = "DIRC\0\0\0\4\0\0"s + static_cast<char>(count >> 8) + static_cast<char>(count);
    index += head + "a/" + std::string(3998, 'b') + '\0';
    for (std::size_t entry = 1; entry < count; ++entry) index += head + '\0';
    return set_skip_worktree(index + std::string(20, '\0'), {"a"}, true).has_value();
  };
  EXPECT_TRUE(of_entries(kMaxIndexBytes / 4000));
  EXPECT_FALSE(of_entries(kMaxIndexBytes / 4000 + 1));
}

}  // namespace
}  // namespace weir::launcher
