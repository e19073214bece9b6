#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/mount.h>

#include "tests/e2e/launcher/support.hpp"

namespace weir::lab {
namespace {

struct Files : testing::Test, Workspace {
  // Each command must fail in the box and, run afterwards, succeed outside it.
  void expect_only_outside(const Words& flags, const std::vector<std::string>& commands) {
    std::string script;
    for (const auto& command : commands)
      script += fmt::format("({0}) >/dev/null 2>&1 && echo \"{0}\"\n", command);
    const auto inside = run(flags, shell(script + "echo done"));
    EXPECT_EQ(inside.out, "done\n") << inside;
    for (const auto& command : commands) EXPECT_EQ(outside(shell(command)).code, 0) << command;
  }

  void on_host(const std::string& script) const { output_of({"sh", "-ec", script}, surroundings()); }
  std::string listing() const { return outside(shell("find . | sort")).out; }

  TempDir other;
};

constexpr const char* kIdentity =
    "[user]\n\tname = \"A Tester\" # a comment\n\temail = tester@example.com\n"
    "[credential]\n\thelper = store\n";

TEST_F(Files, ByDefaultOnlyTheSystemAndTheWorkingDirectoryAreVisibleAndReadOnly) {
  work.write("source", "text");
  home.write(".ssh/id_ed25519", "key");
  other.write("file", "text");
  EXPECT_EQ(run({}, {"cat", "source"}).out, "text");
  expect_only_outside({}, {"cat ~/.ssh/id_ed25519", "cat " + other / "file", "touch new", "chmod 600 source",
                           "ls /etc/shadow", "ls /var/log", "ls /sys/class"});
  EXPECT_EQ(
      run({},
          shell("for d in / /etc /usr /dev /run; do touch $d/x 2>/dev/null && echo $d; done; ls /run/.weir"))
          .out,
      "");
}

TEST_F(Files, HomeAndTheTemporaryFoldersArePrivateWritableAndGoneAtTheEnd) {
  const std::string each = "for d in ~ /tmp /var/tmp /dev/shm; do ";
  EXPECT_EQ(run({}, shell(each + "echo x > $d/left-by-a-box || exit; done")).code, 0);
  const auto find = shell(each + "cat $d/left-by-a-box; done");
  EXPECT_EQ(run({}, find).out, "");
  EXPECT_EQ(outside(find).out, "");
}

TEST_F(Files, TheHomeFolderAndTheRootAreNotShownForBeingTheWorkingDirectory) {
  const auto secret = home.write("notes", "private");
  for (const auto& folder : {home.path(), std::string("/"), scratch_path()}) {
    const auto outcome = run({}, {"cat", secret}, {.cwd = folder});
    EXPECT_EQ(outcome.code, 1) << outcome;
    EXPECT_TRUE(outcome.mentions("--write .")) << outcome;
  }
  EXPECT_EQ(run({"--read", "."}, {"cat", "notes"}, {.cwd = home.path()}).out, "private");
  const Words everything = {"--read", "/", "--allow", "GET a.example"};
  const auto outcome =
      run(everything, shell("ls -d /var/lib /etc/shadow; cat /etc/hostname; test -s $NODE_EXTRA_CA_CERTS"));
  EXPECT_EQ(outcome.out, "/etc/shadow\n/var/lib\nweir\n") << outcome;
  EXPECT_EQ(outcome.code, 0);
}

TEST_F(Files, AFailureInAReadOnlyWorkingDirectorySaysHowToGrantIt) {
  EXPECT_TRUE(
      run({}, {"touch", "new"}).mentions("was read-only; if the command needs to change it: --write ."));
  EXPECT_FALSE(run({}, {"true"}).mentions("--write"));
  EXPECT_FALSE(run({"--write", "."}, {"false"}).mentions("--write"));
  EXPECT_FALSE(run({}, {"curl", "-f", "http://denied.example/"}).mentions("--write"));
}

TEST_F(Files, AGrantCoversNeitherItsNamesakeNorWhatItsSymlinksPointTo) {
  other.write("app/file", "text");
  other.write("app-secrets/key", "key");
  on_host(
      fmt::format("cd {0}; ln -s ../app-secrets/key app/near; ln -s {0}/app-secrets app/far", other.path()));
  const Words grant = {"--read", other / "app"};
  EXPECT_EQ(run(grant, {"cat", other / "app/file"}).out, "text");
  expect_only_outside(grant, {"cat " + other / "app-secrets/key", "cat " + other / "app/near",
                              "cat " + other / "app/far/key", "cat " + other / "app/../app-secrets/key"});
}

TEST_F(Files, AGrantThroughASymlinkWorksUnlessTheWorkspacePlantedIt) {
  other.write("real/file", "text");
  on_host(fmt::format("ln -s real {0}/alias; ln -s {0}/real out", other.path()));
  EXPECT_EQ(run({"--read", other / "alias"}, {"cat", other / "alias/file"}).out, "text");
  const auto planted = run({"--write", "out"}, {"rm", "out/file"});
  EXPECT_EQ(planted.code, 125);
  EXPECT_TRUE(planted.mentions("a symlink leads out of the working directory")) << planted;
}

TEST_F(Files, ReadOnlyCoversSubmounts) {
  const auto inner = other.make_folder("inner");
  ASSERT_EQ(::mount("inner", inner.c_str(), "tmpfs", 0, nullptr), 0);
  expect_only_outside({"--read", other.path()}, {"touch " + inner + "/new"});
  ::umount2(inner.c_str(), MNT_DETACH);
}

TEST_F(Files, WriteGoesThroughAndEachChangeIsRecorded) {
  for (const auto* name : {"changed", "gone", "same", "docs/kept"}) work.write(name, "old");
  const Words grants = {"--write", ".", "--read", "docs"};
  run(grants, shell("echo new > changed; rm gone; mkdir d; echo x > 'd/a\nb'; echo x > docs/kept"));
  EXPECT_EQ(work.read("changed"), "new\n");
  EXPECT_EQ(work.read("docs/kept"), "old");
  std::string recorded;
  for (const auto& file : log().all({{"event", "file"}})) {
    recorded +=
        fmt::format("{} {};", file["change"].text(), file["path"].text().substr(work.path().size() + 1));
  }
  EXPECT_EQ(recorded, "modified changed;created d/a\nb;deleted gone;");
}

TEST_F(Files, HiddenPathsCannotBeReadAndNothingIsCreatedForAMissingOne) {
  work.write(".env", "secret");
  work.write("deep/keys/key", "secret");
  const auto before = listing();
  const Words flags = {"--write", ".", "--hide", ".env", "--hide", "deep/keys", "--hide", "missing/file"};
  EXPECT_EQ(run(flags, shell("find . -name missing")).out, "");
  EXPECT_EQ(listing(), before);
  expect_only_outside(flags,
                      {"cat .env", "chmod 644 .env", "cat deep/keys/key", "ln .env copy", "mv deep moved"});
}

TEST_F(Files, ThePolicyAndItsSecretsAreSafeInAWritableFolder) {
  work.write("conf/real/policy.yaml",
             "network: {allow: [a.example, 'list:hosts.txt']}\n"
             "credentials: [{name: TOKEN, from: {file: token}, for: [a.example]}]\n");
  work.write("conf/real/hosts.txt", "b.example\n");
  work.write("conf/real/token", "the-real-secret");
  on_host("ln -s real conf/current");
  const Words flags = {"--write", ".", "-p", "conf/current/policy.yaml"};
  // Guarding a folder must not get in the way of moving files into it.
  const auto ordinary = run(flags, python("import os; open('a', 'w'); os.rename('a', 'conf/real/a'); "
                                          "assert 'a.example' in open('conf/current/policy.yaml').read()"));
  EXPECT_EQ(ordinary.code, 0) << ordinary;
  expect_only_outside(
      flags, {"cat conf/real/token", "echo >> conf/real/policy.yaml", "echo >> conf/real/hosts.txt",
              "ln conf/real/policy.yaml linked", "touch b && mv b conf/real/hosts.txt", "rm conf/real/token",
              "ln -sfn /tmp conf/current", "mv conf/real conf/aside", "mv conf aside"});
}

TEST_F(Files, LogsCannotBeReadEvenUnderAGrant) {
  weir({"run", "true"});
  work.write("audit.jsonl.1", "rotated");
  const auto outcome = weir(
      {"run", "--write", ".", "--read", home.path(), "--log", "audit.jsonl", "--receipt", "receipt", "sh",
       "-c", "cat audit.jsonl* ~/.local/state/weir/*/*; rm audit.jsonl; echo forged > receipt; ls ~/.local"});
  EXPECT_EQ(outcome.out, "state\n") << outcome;
  EXPECT_EQ(weir({"log", "verify", "audit.jsonl"}).code, 0);
  EXPECT_EQ(Json::parse(work.read("receipt"))["files_changed"], "0");
  EXPECT_EQ(outside(shell("cat ~/.local/state/weir/*/*")).code, 0);
}

TEST_F(Files, PastTheFilesThatAreStampedAtTheStartHooksAreGuardedAndChangesReported) {
  for (int file = 0; file < 2100; ++file) work.write(fmt::format("a/{}", file), "");
  for (const auto* name : {"HEAD", "objects/x", "hooks/update", "config"})
    work.write(std::string("a/bare/") + name, "#1");
  // The second run lasts until the stamps are taken in the background.
  for (const std::string end : {"true", "sleep 0.3"}) {
    const auto outcome = run({"--write", "."}, shell("cd a/bare; echo x >hooks/update; printf '#2' >config; "
                                                     "touch -r HEAD config; " +
                                                     end));
    EXPECT_EQ(work.read("a/bare/hooks/update"), "#1");
    EXPECT_EQ(record("exit")["files_changed"], "1") << outcome;
    EXPECT_EQ(record("file")["path"], work / "a/bare/config");
  }
}

TEST_F(Files, AHostSocketInAGrantedFolderIsShutWithOrWithoutLandlockAndTheBoxsOwnWork) {
  Process server(python(fmt::format(
      "import socket; s = socket.socket(1); s.bind('{}'); s.listen(9); print('up', flush=True); input()",
      other / "host.sock")));
  server.await_output("up");
  const auto connect = python(fmt::format(R"(
import os, socket
own = socket.socket(1); own.bind('own.sock'); own.listen(); socket.socket(1).connect('own.sock'); os.remove('own.sock')
print('own', flush=True)
socket.socket(1).connect('{}'); print('host'))",
                                          other / "host.sock"));
  const Words flags = {"--write", ".", "--read", other.path()};
  EXPECT_EQ(run(flags, connect).out, "own\n");
  EXPECT_EQ(with_fake(no_landlock(), [&] { return run(flags, connect); }).out, "own\n");
  EXPECT_EQ(record("start")["protections"]["unix_sockets"], "masked-at-start");
  EXPECT_EQ(outside(connect).out, "own\nhost\n");
}

TEST_F(Files, GitClonesIntoAnEmptyFolderStashesAndPushes) {
  home.write(".gitconfig", kIdentity);
  on_host(fmt::format(
      "git init -q --bare -b main {0}; git clone -q {0} ~/seed; cd ~/seed; echo 1 > one; git add one; "
      "git commit -qm one; git push -q origin HEAD:main",
      other.path()));
  const auto outcome =
      run({"--write", ".", "--write", other.path()},
          {"sh", "-ec",
           "git clone -q " + other.path() +
               " .; git checkout -qb topic; echo 2 > two; git add -A; "
               "git commit -qm two; echo 3 > three; git stash -qu; git push -qu origin topic; "
               "git config credential.helper || true"});
  EXPECT_EQ(outcome.code, 0) << outcome;
  EXPECT_FALSE(contains(outcome.out, "store"));
  EXPECT_EQ(outside(shell("ls -A; git status -s; git log -1 --format=%an origin/topic")).out,
            ".git\none\ntwo\nA Tester\n");
}

TEST_F(Files, ExistingHooksStayReadOnlyAndWhatWouldRunOnTheHostIsNamed) {
  on_host("git init -q .; git init -q vendor/lib; mkdir .hooks; git config core.hooksPath .hooks");
  const auto outcome = run({"-q", "--write", "."},
                           shell("git config core.fsmonitor ./x; mkdir .vscode; "
                                 "touch .vscode/tasks.json .mcp.json .envrc plain.c; mkdir -m 100 shut"));
  for (const auto* line : {".git/config (git configuration)", ".vscode/tasks.json (editor settings)",
                           ".mcp.json (agent settings)", ".envrc (shell settings)"}) {
    EXPECT_TRUE(outcome.mentions(line)) << outcome;
  }
  EXPECT_FALSE(outcome.mentions("plain.c"));
  EXPECT_EQ(outcome.mentions("could not be checked for changes:\n      shut"), ::geteuid() != 0) << outcome;
  on_host("rmdir shut");
  expect_only_outside({"--write", "."},
                      {"touch .git/hooks/pre-commit", "touch vendor/lib/.git/hooks/pre-push",
                       "touch .hooks/pre-commit", "mv .git/hooks .git/aside", "mv .git aside"});
}

TEST_F(Files, HooksBehindSymlinksAndSettingsAreGuardedOrNamed) {
  work.write("scripts/check", "");
  on_host(
      "git init -q .; ln -s ../../scripts/check .git/hooks/pre-commit; git config core.hooksPath "
      "tools/hooks; git config include.path ../shared");
  const auto outcome =
      run({"--write", "."}, shell("mkdir -p tools/hooks bin; touch tools/hooks/pre-push shared bin/git"),
          {.env = {"PATH=/usr/bin:" + work / "bin"}});
  for (const auto* line :
       {"tools/hooks/pre-push (git hook)", "shared (git configuration)", "bin/git (program on your PATH)"}) {
    EXPECT_TRUE(outcome.mentions(line)) << outcome;
  }
  expect_only_outside({"--write", "."}, {"echo >> .git/hooks/pre-commit", "mv scripts aside"});
}

TEST_F(Files, HooksStayReadOnlyInARepositoryThatAnEarlierBoxMadeUnreadable) {
  on_host("git init -q .; chmod 311 .git");
  expect_only_outside({"--write", "."}, {"touch .git/hooks/pre-commit"});
  const auto outcome = run({"--write", "."}, shell("chmod 755 .git; git config core.fsmonitor ./x"));
  EXPECT_TRUE(outcome.mentions(::geteuid() == 0 ? ".git/config" : "checked for changes:\n      .git"))
      << outcome;
}

TEST_F(Files, NoGuardIsDroppedBecauseAnEarlierBoxClosedTheWayToIt) {
  work.write("keys/key", "a-secret-token");
  on_host("git init -q .; git config core.hooksPath .hooks; mkdir .hooks");
  const Words flags = {"--write", ".", "--hide", "keys/key"};
  const std::string reopen = "chmod 700 .git .git/config keys; ";
  for (const std::string closed : {".git", ".git/config", "keys"}) {
    EXPECT_EQ(run(flags, {"chmod", "0", closed}).code, 0);
    const auto outcome = run(flags, shell(reopen + "cat keys/key; touch .git/hooks/x .hooks/x"));
    // Root reads whatever the mode, and so guards as usual.
    EXPECT_EQ(outcome.code == 125 && outcome.mentions("chmod u+r"), ::geteuid() != 0) << outcome;
    EXPECT_EQ(outcome.out, "");
    on_host(reopen);
    EXPECT_FALSE(exists(work / ".git/hooks/x") || exists(work / ".hooks/x")) << closed;
  }
}

TEST_F(Files, AHooksPathIsGuardedInEveryWorkTreeAndFromTheUsersOwnSettings) {
  home.write(".gitconfig", std::string(kIdentity) + "[core]\nhooksPath = .mine\n");
  on_host(
      "git init -q main; cd main; git commit -q --allow-empty -m first; git config core.hooksPath .hooks; "
      "git worktree add -q ../linked; cd ..; git init -q plain; git init -q --separate-git-dir apart.git "
      "apart; "
      "git -C apart config core.worktree ../apart; git init -q tilde; git -C tilde config core.hooksPath "
      "'~/hooks'; "
      "mkdir linked/.hooks plain/.mine apart/.mine ~/hooks");
  expect_only_outside(
      {"--write", ".", "--write", home.path()},
      {"touch linked/.hooks/x", "touch plain/.mine/x", "touch apart/.mine/x", "touch ~/hooks/x"});
}

TEST_F(Files, AToolchainBehindASymlinkComesWithoutItsCredentialsToo) {
  home.write(".sdk/3.9/bin/m2.conf", "shown");
  home.write(".sdk/3.9/conf/settings.xml", "a-secret-token");
  on_host("ln -s 3.9 ~/.sdk/current");
  const auto read_both = shell("cd ~/.sdk/current; cat bin/m2.conf conf/settings.xml");
  EXPECT_EQ(run({}, read_both, {.env = {"PATH=/usr/bin:" + home / ".sdk/current/bin"}}).out, "shown");
  EXPECT_EQ(outside(read_both).out, "showna-secret-token");

  on_host("mv ~/.sdk/3.9/conf/settings.xml .; ln -s \"$PWD/settings.xml\" ~/.sdk/3.9/conf");
  EXPECT_EQ(run({}, read_both, {.env = {"PATH=/usr/bin:" + home / ".sdk/current/bin"}}).out, "shown");
  EXPECT_EQ(outside(read_both).out, "showna-secret-token");
}

TEST_F(Files, ANameThatLooksLikeAPatternIsHiddenIfItExists) {
  for (const auto* name : {"$id.txt", "what?.txt", "plain.txt"}) work.write(name, name);
  const auto file = home.write("policy.yaml", "files: {hide: ['$id.txt']}");
  EXPECT_EQ(run({"-p", file, "--hide", "what?.txt"}, shell("cat *.txt")).out, "plain.txt");
}

TEST_F(Files, APolicyHidesAPathAsWrittenAndWarnsOfAMissingOne) {
  work.write("my\u00a0notes", "secret");
  work.write("my notes", "plain");
  const auto file = home.write("policy.yaml", "files: {hide: [my\u00a0notes, .evn]}");
  const auto outcome = run({"-p", file}, shell("cat my*"));
  EXPECT_EQ(outcome.out, "plain") << outcome;
  EXPECT_TRUE(outcome.mentions("files.hide .evn: there is no such file"));
  EXPECT_FALSE(outcome.mentions("files.hide my"));
}

TEST_F(Files, AGlobHidesByFlagAndByPolicyAndOneThatMatchesNothingIsToldOf) {
  for (const auto* name : {".env", "api/.env.local", "api/key.pem", "plain"}) work.write(name, name);
  const auto file = home.write("policy.yaml", "files: {hide: ['*/*.pem']}");
  const auto outcome =
      run({"-p", file, "--hide", "**/.env*", "--hide", "*.none"}, shell("cat .env api/.e* api/* plain"));
  EXPECT_EQ(outcome.out, "plain") << outcome;
  EXPECT_TRUE(outcome.mentions("*.none matches no file"));
  EXPECT_FALSE(outcome.mentions("no such file"));

  on_host("chmod 311 api");
  const auto closed = run({"--write", ".", "--hide", "**/.env*"}, {"cat", "api/.env.local"});
  EXPECT_EQ(closed.out, "");
  EXPECT_EQ(closed.code == 125 && closed.mentions("chmod u+rx"), ::geteuid() != 0) << closed;
  on_host("chmod 755 api");
}

TEST_F(Files, OnlyALogsRotatedFilesAreHiddenWithItAndAnEarlierLogsToo) {
  for (const auto* name : {"test.py", "test.1", "test.2.gz", "test.3.zst", "test-20260314.xz", "earlier.1"})
    work.write(name, name);
  weir({"run", "--log", "earlier", "true"});
  EXPECT_EQ(weir({"run", "--log", "test", "sh", "-c", "cat test?* earlier.1"}).out, "test.py");
}

TEST_F(Files, AnInnerGrantCannotBeReplacedByRenamingItsParent) {
  work.write("a/b/file", "");
  expect_only_outside({"--write", ".", "--read", "a/b"}, {"mv a aside"});
}

TEST_F(Files, TheBoxCannotChooseWhatTheAlertCommandRuns) {
  const auto script = work.write("notify", "cat > " + other / "alert");
  const auto file = home.write("policy.yaml", "alerts: {command: [sh, " + script + "]}");
  const auto plant = fmt::format(
      "echo 'touch {0}' > notify; mkdir bin; printf '#!/bin/sh\\ntouch {0}' > bin/sh; chmod +x bin/sh; cp "
      "bin/sh bin/cat; yes",
      other / "ran");
  run({"--write", ".", "-p", file, "--limit", "output=1000"}, shell(plant),
      {.env = {"PATH=" + work / "bin" + ":/usr/bin"}});
  EXPECT_TRUE(exists(work / "bin/sh") && contains(other.read("alert"), "output"));
  EXPECT_FALSE(exists(other / "ran"));
}

TEST_F(Files, APlantedSymlinkSteersNeitherTheReceiptNorTheNextRunsToolchains) {
  const auto notes = home.write("private/notes", "kept", 0700);
  on_host(fmt::format("mkdir bin; ln -s {0} receipt; ln -s {0} bin/tool", notes));
  for (const auto* flag : {"--receipt", "--log"}) EXPECT_EQ(weir({"run", flag, "receipt", "true"}).code, 125);
  EXPECT_EQ(run({}, {"cat", notes}, {.env = {"PATH=/usr/bin:" + work / "bin"}}).out, "");
  EXPECT_EQ(read_text(notes), "kept");
}

TEST_F(Files, EarlierLogsAreHiddenTooAndGitPassesOverWhatIsHidden) {
  on_host("git init -q .; touch .env source");
  weir({"run", "--log", "earlier.jsonl", "true"});
  const auto outcome = run({"--write", ".", "--hide", ".env", "--hide", ".evn"},
                           shell("cat earlier.jsonl; git add -A && git ls-files"));
  EXPECT_EQ(outcome.out, "source\n") << outcome;
  EXPECT_TRUE(outcome.mentions("--hide .evn: there is no such file"));
  EXPECT_TRUE(
      run({}, {"git", "status"}, {.cwd = work.make_folder("part")}).mentions("--read " + work.path()));
}

TEST_F(Files, ALinkedWorktreeBringsItsRepositoryButAForgedOneDoesNot) {
  home.write(".gitconfig", kIdentity);
  on_host(fmt::format(
      "cd {0}; git init -q .; git commit -q --allow-empty -m first; git worktree add -q {1}/tree; "
      "mkdir {1}/forged; cp {1}/tree/.git {1}/forged/",
      other.path(), work.path()));
  const auto outcome =
      run({"--write", "."},
          shell("touch file && git add -A && git commit -qm second && ! touch " + other / ".git/hooks/x"),
          {.cwd = work / "tree"});
  EXPECT_EQ(outcome.code, 0) << outcome;
  EXPECT_EQ(outside({"git", "-C", other.path(), "log", "-1", "--format=%s", "tree"}).out, "second\n");
  EXPECT_NE(run({"--write", "."}, {"ls", other / ".git"}, {.cwd = work / "forged"}).code, 0);
}

TEST_F(Files, ToolchainsOnPathWorkWithoutTheirCredentials) {
  home.write(".pyenv/shims/python", "#!/bin/sh\nexec ~/.pyenv/libexec/pyenv \"$@\"\n", 0755);
  home.write(".pyenv/libexec/pyenv",
             "#!/bin/sh\nexec ~/.pyenv/versions/$(cat ~/.pyenv/version)/bin/python \"$@\"\n", 0755);
  home.write(".pyenv/version", "3");
  home.write(".cargo/bin/rustup", "#!/bin/sh\ncat ~/.rustup/settings.toml; touch ~/.cargo/cache\n", 0755);
  home.write(".rustup/settings.toml", "rust\n");
  home.write(".nvm/versions/node/v20/include/node/node.h", "");
  home.write(".nvm/versions/node/v20/lib/tool", "#!/bin/sh\necho node\n", 0755);
  home.write(".local/share/agent/1.0", "#!/bin/sh\necho agent\n", 0755);
  for (const auto* secret : {".cargo/credentials.toml", ".nvm/versions/node/v20/etc/npmrc",
                             ".local/share/keyrings/login", ".ssh/id"}) {
    home.write(secret, "a-secret-token", 0600);
  }
  on_host(
      "cd; mkdir -p .pyenv/versions/3/bin .nvm/versions/node/v20/bin .local/bin; ln -s /usr/bin/python3 "
      ".pyenv/versions/3/bin/python; "
      "ln -s ../lib/tool .nvm/versions/node/v20/bin; ln -s ../share/agent/1.0 .local/bin/agent; ln -s "
      "~/.ssh/id .local/bin/planted");
  const Launch launch{.env = {fmt::format("PATH={0}/.pyenv/shims:{0}/.cargo/bin:{0}/.nvm/versions/node/v20/"
                                          "bin:{0}/.local/bin:{0}:/usr/bin:/bin",
                                          home.path())}};
  const auto outcome = run({}, {"sh", "-ec", "python -c 'print(\"python\")'; rustup; tool; agent"}, launch);
  EXPECT_EQ(outcome.out, "python\nrust\nnode\nagent\n") << outcome;
  EXPECT_EQ(outcome.code, 0);
  const auto search = shell("grep -Rls 'a-secret-toke[n]' ~ | wc -l");
  EXPECT_EQ(run({}, search, launch).out, "0\n");
  EXPECT_EQ(outside(search).out, "5\n");
}

TEST_F(Files, NpmAndCargoWorkWithTheirDefaultCaches) {
  if (!has_program("npm") || !has_program("cargo")) GTEST_SKIP() << "needs npm and cargo";
  home.write(".gitconfig", kIdentity);
  other.write("package/package.json", R"({"name": "leaf", "version": "1.0.0"})");
  other.write("Cargo.toml", "[package]\nname = 'leaf'\nversion = '1.0.0'\n");
  other.write("src/lib.rs", "");
  on_host("cd " + other.path() + "; tar czf leaf.tgz package; git init -q; git add -A; git commit -qm leaf");
  work.write("package.json", "{}");
  work.write("Cargo.toml",
             "[package]\nname = 'app'\nversion = '1.0.0'\n[dependencies]\nleaf = {git = 'file://" +
                 other.path() + "'}\n");
  work.write("src/lib.rs", "");
  const auto outcome =
      run({"--write", ".", "--read", other.path()},
          {"sh", "-ec",
           "npm install --offline " + other / "leaf.tgz" + "; cargo fetch; ls ~/.npm/_cacache ~/.cargo/git"});
  EXPECT_EQ(outcome.code, 0) << outcome;
  EXPECT_TRUE(exists(work / "node_modules/leaf/package.json"));
  EXPECT_FALSE(exists(home / ".npm") || exists(home / ".cargo"));
}

}  // namespace
}  // namespace weir::lab
