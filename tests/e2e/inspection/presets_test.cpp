// Real package tools under their presets. The lab's resolver leads the registries' names to lab servers.
#include "tests/e2e/inspection/fixture.hpp"
#include "tests/lab/registry.hpp"

namespace weir::lab {
namespace {

class Presets : public Inspection {
 protected:
  void serve_as(const Words& names) {
    for (const auto& name : names) dns_.add(name, kApi.address);
    origin_.emplace(kApi.endpoint(), registry_.handler(), origins_authority_.issue(names));
  }
  Box box_with(const std::string& preset) const {
    return Box(box_policy(""), {"--allow", "preset:" + preset});
  }
  bool origin_saw(std::string_view text) const { return contains(origin_->received(), text); }

  Registry registry_;
  std::optional<HttpOrigin> origin_;
};

TEST_F(Presets, PipInstallsUninspectedAndAnUploadIsRefused) {
  serve_as({"pypi.org", "files.pythonhosted.org", "upload.pypi.org"});
  registry_.add_python_package("demo", "https://files.pythonhosted.org");
  auto box = box_with("pypi");
  const auto installed = box.run({"pip", "install", "--isolated", "--disable-pip-version-check",
                                  "--no-compile", "--target", "deps", "demo"});
  EXPECT_TRUE(exists(box.work() / "deps/demo/__init__.py")) << installed;
  box.log().await({{"event", "connect"}, {"host", "files.pythonhosted.org"}});
  EXPECT_TRUE(box.log().all({{"event", "request"}}).empty());

  const Words upload = {"curl", "-fsS", "-d", "package", "https://upload.pypi.org/legacy/"};
  EXPECT_NE(box.run(upload).code, 0);
  box.log().await({{"decision", "deny"}, {"host", "upload.pypi.org"}});
  EXPECT_FALSE(origin_saw("/legacy/"));
  EXPECT_EQ(run(upload + Words{"--cacert", origins_authority_.root().certificate}).code, 0);
}

TEST_F(Presets, NpmInstallsFromTheUsersOwnRegistryAndAPublishIsRefused) {
  serve_as({"packages.example", "workspace.example"});
  registry_.add_npm_package("@acme/demo", "https://packages.example");
  folder_.write(".npmrc", "registry=https://user:" + kSecret + "@packages.example/\n");
  const Launch at_home{.env = {"HOME=" + folder_.path()}};
  auto box = box_with("npm");
  box.work().write("package.json", R"({"name": "app", "version": "1.0.0"})");
  const auto installed =
      box.run(shell("env; cat ~/.npmrc; npm install --no-update-notifier @acme/demo"), at_home);
  EXPECT_TRUE(exists(box.work() / "node_modules/@acme/demo/index.js")) << installed;
  EXPECT_TRUE(origin_saw("GET /@acme%2fdemo ") && origin_saw("POST /-/npm/v1/security/"));
  EXPECT_FALSE(installed.mentions(kSecret) || contains(box.log().text(), kSecret));

  const Words publish = {"npm", "publish", "--no-update-notifier", "--//packages.example/:_authToken=own"};
  EXPECT_NE(box.run(publish, at_home).code, 0);
  box.log().await({{"decision", "deny"}, {"method", "PUT"}});
  EXPECT_FALSE(origin_saw("PUT /"));

  box.work().write(".npmrc", "registry=https://workspace.example/\n");
  EXPECT_NE(box.run({"curl", "-fsS", "https://workspace.example/@acme%2fdemo"}, at_home).code, 0);
  box.log().await({{"decision", "deny"}, {"host", "workspace.example"}});
}

TEST_F(Presets, GithubClonesButOnlyGithubWritePushes) {
  serve_as({"github.com"});
  registry_.add_repository("acme/app.git", {{"file", "content"}});
  const auto clone_and_push =
      shell(
          R"(git clone -q https://github.com/acme/app.git && cd app && git "$@" commit -q --allow-empty -m second &&
               echo cloned && git push -q && echo pushed)") +
      Words{"sh"} + kGitAuthor;

  auto read_only = box_with("github");
  const auto refused = read_only.run(clone_and_push);
  EXPECT_EQ(refused.out, "cloned\n") << refused;
  read_only.log().await(
      {{"decision", "allow"}, {"method", "POST"}, {"path", "/acme/app.git/git-upload-pack"}});
  read_only.log().await({{"decision", "deny"}, {"host", "github.com"}});
  EXPECT_EQ(registry_.last_subject("acme/app.git"), "first");

  EXPECT_EQ(box_with("github-write").run(clone_and_push).out, "cloned\npushed\n");
  EXPECT_EQ(registry_.last_subject("acme/app.git"), "second");
}

}  // namespace
}  // namespace weir::lab
