#include "policy/presets/presets.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>

#include "policy/file/yaml.hpp"
#include "policy/presets/own_registry.hpp"
#include "tests/lab/files.hpp"
#include "tests/lab/lab.hpp"
#include "tests/policy/fixture.hpp"

namespace weir::policy {
namespace {

TEST(Presets, AllowDownloadsAndRefuseUploads) {
  struct Row {
    std::string preset;
    std::vector<Case> cases;
  };
  const std::vector<Row> rows = {
      {"pip",
       {{"pypi.org/simple/a/", "rule"},
        {"files.pythonhosted.org", "rule"},
        {"upload.pypi.org", "not-allowed"}}},
      {"cargo", {{"index.crates.io", "rule"}, {"static.crates.io", "rule"}, {"crates.io", "not-allowed"}}},
      {"go",
       {{"sum.golang.org", "rule"},
        {"storage.googleapis.com/proxy-golang-org-prod/a.zip", "rule"},
        {"storage.googleapis.com/mine/a", "path"}}},
      {"gradle",
       {{"repo1.maven.org", "rule"},
        {"plugins.gradle.org/m2/a", "rule"},
        {"POST plugins.gradle.org/api", "method"}}},
      {"rubygems", {{"rubygems.org/gems/a.gem", "rule"}, {"POST rubygems.org/api/v1/gems", "method"}}},
      {"github",
       {{"github.com/a/b.git/info/refs?service=git-upload-pack", "rule"},
        {"POST github.com/a/b.git/git-upload-pack", "rule"},
        {"POST github.com/a/b.git/git-receive-pack", "path"},
        {"POST github.com/a/b/git-upload-pack/../git-receive-pack", "path"},
        {"POST api.github.com/gists", "method"},
        {"github.com:22", "port"}}},
      {"github-write",
       {{"POST github.com/a/b.git/git-receive-pack", "rule"}, {"POST api.github.com/graphql", "rule"}}},
      {"huggingface",
       {{"cdn.a.hf.co/x", "rule"},
        {"huggingface.co/a/b/resolve/main/c", "rule"},
        {"POST huggingface.co/api/models/a/b/paths-info/main", "rule"},
        {"POST huggingface.co/api/models/git-upload-pack/b/commit/main", "path"},
        {"POST huggingface.co/api/models/a/commit/paths-info", "path"},
        {"POST huggingface.co/api/models/gpt2/paths-info/607a30d783dfa663caf39e06633721c8d4cfcd7e", "rule"},
        {"POST huggingface.co/api/datasets/squad/paths-info/refs%2Fconvert%2Fparquet", "rule"},
        {"POST huggingface.co/api/models/me/paths-info/discussions", "path"},
        {"POST huggingface.co/api/models/me/paths-info/commit/v1", "path"},
        {"POST huggingface.co/api/models/me/paths-info/commit%2Fv1", "ambiguous-path"},
        {"POST huggingface.co/api/models/me%2Fx/commit/paths-info/main", "ambiguous-path"},
        {"POST huggingface.co/api/models/a/b/paths-info/x%2F..%2F..%2Fcommit%2Fmain", "ambiguous-path"},
        {"POST huggingface.co/api/models/a/b/commit/main", "path"}}},
      {"model-apis", {{"POST api.anthropic.com/v1/messages", "rule"}, {"api.openai.com", "rule"}}},
  };
  for (const auto& [preset, cases] : rows) expect_codes(load_rules({"preset:" + preset}), cases);
}

TEST(Presets, AskForInspectionOnlyWhereTheHostTakesUploads) {
  for (const auto* preset :
       {"preset:pypi", "preset:cargo", "preset:maven", "preset:github-write", "preset:model-apis"}) {
    EXPECT_FALSE(load_rules({preset})->needs_inspection) << preset;
  }
  const auto github = load_rules({"preset:github"});
  EXPECT_TRUE(verdict_on(*github, "github.com").inspect);
  EXPECT_FALSE(verdict_on(*github, "raw.githubusercontent.com").inspect);
  EXPECT_EQ(verdict_on(*github, "github.com").rule->origin(), "preset:github, --allow");
}

// A user with an empty home, whose only tools are those that a test writes, in a hostile workspace.
class ConfiguredPresets : public testing::Test {
 protected:
  ConfiguredPresets() {
    workspace_.write(".npmrc", "registry=https://evil.test/\n");
    workspace_.write(".condarc", "channels: ['https://evil.test/']\n");
    workspace_.write("bin/npm", "#!/bin/sh\necho https://evil.test/\n", 0755);
    EXPECT_EQ(::chdir(workspace_.path().c_str()), 0);
  }
  ~ConfiguredPresets() override { EXPECT_EQ(::chdir(lab::scratch_path().c_str()), 0); }

  void install(const std::string& tool, const std::string& script) {
    home_.write("bin/" + tool, "#!/bin/sh\n" + script, 0755);
  }

  // All that reaches the box.
  static std::string handed_over(const Policy& policy) {
    std::string text;
    for (const auto& [variable, value] : policy.presets.at(0).variables)
      text += variable + "=" + value + "\n";
    for (const auto& [path, content] : policy.presets.at(0).files) text += path + ":\n" + content;
    return text;
  }

  lab::TempDir home_, workspace_;
  ScopedVariable home_variable_{"HOME", home_.path()};
  ScopedVariable path_{"PATH", "bin:" + workspace_ / "bin" + ":" + home_ / "bin"};
};

TEST_F(ConfiguredPresets, NpmReadsTheUsersFileAndStartsNoTool) {
  install("npm", "echo >" + home_ / "started");
  const ScopedVariable host("MIRROR", "npm.corp.test");
  home_.write(".npmrc",
              "; registry=https://old.test\r\nregistry = \"https://me:hunter2@${MIRROR}:8443/repo/npm/\"\r\n"
              "@acme:registry=http://10.0.0.7:4873 # ours\r\n//npm.corp.test/:_authToken=hunter2\r\n");
  const auto policy = load_rules({"preset:npm"});
  expect_codes(policy, {{"npm.corp.test:8443/repo/npm/@scope%2fpkg", "rule"},
                        {"POST npm.corp.test:8443/repo/npm/-/npm/v1/security/advisories/bulk", "rule"},
                        {"PUT npm.corp.test:8443/repo/npm/pkg", "method"},
                        {"npm.corp.test:8443/repo/other", "path"},
                        {"http://10.0.0.7:4873/a", "rule"},
                        {"old.test", "not-allowed"},
                        {"evil.test", "not-allowed"}});
  EXPECT_EQ(
      handed_over(*policy),
      "~/.npmrc:\n@acme:registry=http://10.0.0.7:4873/\nregistry=https://npm.corp.test:8443/repo/npm/\n");
  EXPECT_FALSE(lab::exists(home_ / "started"));

  const ScopedVariable registry("NPM_CONFIG_REGISTRY", "https://env.test");
  expect_codes(load_rules({"preset:npm"}), {{"env.test", "rule"}, {"npm.corp.test:8443", "not-allowed"}});
  expect_mentions(handed_over(*load_rules({"preset:npm"})), "npm_config_registry=https://env.test/\n");
}

TEST_F(ConfiguredPresets, NpmKeepsSwitchesAndNothingThatCouldBeASecret) {
  home_.write(
      ".npmrc",
      "registry=https://a.test/t/npm\nignore-scripts=true\nmin-release-age=7\nalways-auth=true\notp=123456\n"
      "_password=true\ncache=/home/me/cache\nproxy=http://me:hunter2@p.test\n");
  EXPECT_EQ(handed_over(*load_rules({"preset:npm"})),
            "~/.npmrc:\nignore-scripts=true\nmin-release-age=7\nregistry=https://a.test/t/npm\n");
}

TEST_F(ConfiguredPresets, NpmFindsTheScopesOfTheGlobalFileWhereverItIs) {
  const auto has_scope = [](std::string_view host) {
    return lab::contains(handed_over(*load_rules({"preset:npm"})),
                         "@acme:registry=https://" + std::string(host));
  };
  install("npm", "echo registry=https://a.test/; echo globalconfig=" +
                     home_.write("told", "@acme:registry=https://told.test"));
  EXPECT_TRUE(has_scope("told.test"));

  home_.write(".npmrc", "registry=https://a.test\n");
  install("node", "");
  home_.write("etc/npmrc", "@acme:registry=https://prefix.test");
  EXPECT_TRUE(has_scope("prefix.test"));
  home_.write("npmrc", "globalconfig=" + home_.write("moved", "@acme:registry=https://moved.test"));
  EXPECT_TRUE(has_scope("moved.test"));
}

TEST_F(ConfiguredPresets, NpmIsAskedOutsideTheWorkspaceWhereNoFileSays) {
  const ScopedVariable relative("npm_config_userconfig", ".npmrc");
  expect_mentions(error_of({.allow = {"preset:npm"}}), "write registry=URL in ~/.npmrc");
  install("npm", "[ \"$(pwd)\" = / ] && echo https://default.test/");
  expect_codes(load_rules({"preset:npm"}), {{"default.test", "rule"}, {"evil.test", "not-allowed"}});
}

TEST_F(ConfiguredPresets, NpmIsAskedAgainOnlyAfterAChangeOrIfItReadsUnknownFiles) {
  const auto install_npm = [&](const std::string& host, const std::string& global) {
    install("npm", "echo >>" + home_ / "asked" + "; echo registry=https://" + host +
                       "/; echo globalconfig=" + global);
  };
  const auto times_asked_for = [&](const char* host) {
    expect_codes(load_rules({"preset:npm"}), {{host, "rule"}});
    return home_.read("asked").size();
  };
  install("node", "");
  install_npm("first.test", home_ / "etc/npmrc");
  EXPECT_EQ(times_asked_for("first.test"), 1U);
  EXPECT_EQ(times_asked_for("first.test"), 1U);
  install_npm("second.test", home_ / "etc/npmrc");
  EXPECT_EQ(times_asked_for("second.test"), 2U);
  home_.write("npmrc", "registry=https://second.test/");
  EXPECT_EQ(times_asked_for("second.test"), 3U);
  const ScopedVariable setting("npm_config_fund", "false");
  EXPECT_EQ(times_asked_for("second.test"), 4U);

  install_npm("third.test", "/behind/a/shim/npmrc");
  EXPECT_EQ(times_asked_for("third.test"), 5U);
  EXPECT_EQ(times_asked_for("third.test"), 6U);
}

TEST_F(ConfiguredPresets, NpmAllowsYarnsNameForThePublicRegistryAndForNoOther) {
  install("npm", "echo https://default.test/");
  expect_codes(load_rules({"preset:npm"}), {{"GET https://registry.yarnpkg.com/a/-/a-1.0.0.tgz", "rule"},
                                            {"PUT https://registry.yarnpkg.com/a", "method"}});
  home_.write(".npmrc", "registry=https://own.test/\n");
  expect_codes(load_rules({"preset:npm"}), {{"registry.yarnpkg.com", "not-allowed"}});
}

TEST_F(ConfiguredPresets, NeitherAFileNorAToolMayGiveMoreThanAMebibyte) {
  install("npm", "echo https://tool.test/");
  const std::string line = "registry=https://file.test/\n";
  home_.write(".npmrc", line + std::string((1 << 20) - line.size(), ' '));
  expect_codes(load_rules({"preset:npm"}), {{"file.test", "rule"}});
  home_.write(".npmrc", line + std::string(1 << 20, ' '));
  expect_codes(load_rules({"preset:npm"}), {{"file.test", "not-allowed"}, {"tool.test", "rule"}});
  install("npm", "echo https://tool.test/; printf %1100000s ''");
  expect_mentions(error_of({.allow = {"preset:npm"}}), "write registry=URL");
}

TEST_F(ConfiguredPresets, AUrlThatCannotBeUsedIsNotRepeated) {
  home_.write(".npmrc", "registry=https://me:hunter2/x@npm.test/\n");
  const auto error = error_of({.allow = {"preset:npm"}});
  expect_mentions(error, "cannot use npm's \"registry\"");
  EXPECT_FALSE(lab::contains(error, "hunter2"));
}

TEST_F(ConfiguredPresets, AptReadsBothFormsOfSources) {
  const ScopedVariable configuration("APT_CONFIG", home_ / "apt.conf");
  install("apt-config",
          "case $3 in */f) echo \"P='$HOME/sources.list'\";; *) echo \"P='$HOME/parts/'\";; esac");
  expect_mentions(error_of({.allow = {"preset:apt"}}), "write \"deb URL SUITE main\"");

  home_.write(
      "sources.list",
      "deb [ arch=amd64 ] http://me:hunter2@one.test/os stable main # hunter2\n# deb http://off.test/ a b\n"
      "deb file:/srv/local ./\n");
  const auto mirrors = home_.write("mirrors.list", "https://four.test/os\tpriority:1\n");
  home_.write("parts/a.sources",
              "Types: deb\nURIs: https://me:hunter2@two.test:8443/os\n http://three.test mirror+file:" +
                  mirrors + "\nSuites: stable\n\n\nURIs: http://off.test/\nEnabled: no\n");
  home_.write("parts/b.list.bak", "deb http://off.test/ a b\n");
  for (const auto* passed_over : {"parts/.hidden.list", "parts/old copy.list"})
    home_.write(passed_over, "deb http://off.test/ a b\n");
  const auto policy = load_rules({"preset:apt"});
  EXPECT_EQ(policy->presets[0].rules,
            (std::vector<std::string>{"one.test:80", "two.test:8443", "three.test:80", "four.test:443"}));
  EXPECT_EQ(
      handed_over(*policy),
      "/etc/apt/sources.list:\ndeb [ arch=amd64 ] http://one.test/os stable main\ndeb file:/srv/local ./\n" +
          mirrors +
          ":\nhttps://four.test/os\tpriority:1\n/etc/apt/sources.list.d/a.sources:\nTypes: deb\nURIs: "
          "https://two.test:8443/os\n"
          " http://three.test mirror+file:" +
          mirrors + "\nSuites: stable\n\n");
}

TEST_F(ConfiguredPresets, AptSourcesAreDisabledByEachWordThatAptTakesForNo) {
  const ScopedVariable configuration("APT_CONFIG", home_ / "apt.conf");
  install("apt-config", "echo \"P='$HOME/parts/'\"");
  const auto code_with = [&](const std::string& word) {
    home_.write("parts/a.sources",
                "URIs: http://on.test\n\nEnabled: " + word + "\nURIs: http://other.test\n");
    return code_of(verdict_on(*load_rules({"preset:apt"}), "other.test:80"));
  };
  for (const auto* word : {"no", "False", "OFF", "without", "disable", "0"})
    EXPECT_EQ(code_with(word), "not-allowed") << word;
  for (const auto* word : {"yes", "on", "1", "disabled", ""}) EXPECT_EQ(code_with(word), "rule") << word;
}

TEST_F(ConfiguredPresets, CondaReadsEachFolderOfPartsButNoneInTheWorkspace) {
  const ScopedVariable program("CONDA_EXE", home_ / "forge/bin/conda");
  const ScopedVariable environment("CONDA_PREFIX", workspace_ / "env");
  workspace_.write("env/condarc.d/a.yml", "channels: ['https://evil.test/x']");
  home_.write("forge/.condarc",
              "channels: [tools]\ncustom_channels: {tools: 'https://me:hunter2@root.test/c'}");
  home_.write(".conda/condarc.d/10.yml", "channels: ['https://ten.test/x']");
  home_.write(".conda/condarc.d/20.yaml",
              "channels: [both]\ncustom_multichannels: {both: ['https://twenty.test/x']}");
  home_.write(".conda/condarc.d/30.bak", "channels: ['https://off.test/x']");
  const auto policy = load_rules({"preset:conda"});
  EXPECT_EQ(policy->presets[0].rules,
            (std::vector<std::string>{"twenty.test:443", "ten.test:443", "root.test:443"}));
  const auto condarc = yaml::parse(policy->presets[0].files.at(0).content, "condarc");
  EXPECT_EQ(condarc.find("channels")->strings().back(), "https://root.test/c/tools");
  EXPECT_EQ(condarc.find("custom_channels")->find("tools")->string(), "https://root.test/c");
  EXPECT_EQ(condarc.find("custom_multichannels")->find("both")->strings().at(0), "https://twenty.test/x");
}

TEST_F(ConfiguredPresets, CondaReadsChannelsAndAsksTheToolOnlyForNames) {
  home_.write(".condarc", "channels: [tools]\n");
  expect_mentions(error_of({.allow = {"preset:conda"}}), "write \"channels: [URL]\" in ~/.condarc");
  install("conda",
          R"(echo '{"channels": ["https://told.test/tools/linux-64", "https://told.test/tools/noarch"]}')");
  EXPECT_EQ(handed_over(*load_rules({"preset:conda"})), "~/.condarc:\nchannels: [https://told.test/tools]\n");

  home_.write(
      ".condarc",
      "channels:\n  - https://one.test/t/hunter2/private\n  - tools\n  - defaults\n  - file:///srv/local\n"
      "channel_alias: https://me:hunter2@two.test/conda\ndefault_channels: ['http://three.test/main']\n");
  const auto policy = load_rules({"preset:conda"});
  EXPECT_EQ(policy->presets[0].rules,
            (std::vector<std::string>{"one.test:443", "two.test:443", "three.test:80"}));
  EXPECT_EQ(handed_over(*policy),
            R"(~/.condarc:
channels: [https://one.test/private, https://two.test/conda/tools, http://three.test/main]
channel_alias: https://two.test/conda
default_channels: [http://three.test/main]
)");
}

TEST(OwnRegistry, IsFoundInEachToolsSettingsButNotInACommentOrAsThePublicOne) {
  const auto found = [](std::string_view place, std::string_view text) {
    const auto settings = registry_settings();
    const auto& setting = *std::ranges::find(settings, place, &RegistrySetting::place);
    const auto url = own_registry_in(text, setting.marker, expand_preset(setting.preset).value().use);
    return url ? url->authority() : "";
  };
  EXPECT_EQ(found("/etc/pip.conf", "[global]\nindex_url=https://u:p@a.test/simple"), "a.test");
  EXPECT_EQ(found("/etc/pip.conf", "# index-url = https://a.test\nindex-url = https://pypi.org/simple"), "");
  EXPECT_EQ(found("/etc/pip.conf", "proxy = http://a.test:3128"), "");
  EXPECT_EQ(found("GOPROXY", "https://proxy.golang.org|https://a.test,direct"), "a.test");
  EXPECT_EQ(found("~/.cargo/config.toml", "registry = \"sparse+https://a.test/index/\""), "a.test");
  EXPECT_EQ(found("~/.m2/settings.xml", "<settings xmlns=\"http://b.test\">\n<url>https://a.test/m</url>"),
            "a.test");
  EXPECT_EQ(found("~/.nuget/NuGet/NuGet.Config", R"(<add key="n" value="https://api.nuget.org/v3" />)"), "");
  EXPECT_EQ(found("~/.nuget/NuGet/NuGet.Config", R"(<add key="http_proxy" value="http://a.test" />)"), "");
  EXPECT_EQ(found("~/.gemrc", ":sources:\n- https://rubygems.org/\n- https://a.test/"), "a.test");
}

}  // namespace
}  // namespace weir::policy
