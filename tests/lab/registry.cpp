#include "tests/lab/registry.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "tests/lab/process.hpp"

namespace weir::lab {
namespace {

// Runs `command` in a fresh folder that holds `files`.
std::string with_files(const Fields& files, const Words& command) {
  const TempDir folder;
  for (const auto& [path, content] : files) folder.write(path, content);
  return output_of(command, {.cwd = folder.path()});
}

std::string tarball(const std::string& top, const Fields& files) {
  return with_files(files,
                    {"tar", "-cz", "--owner=0", "--group=0", "--transform", "s,^\\.," + top + ",", "."});
}

std::string sha256(const std::string& bytes) {
  return output_of({"sha256sum"}, {.input = bytes}).substr(0, 64);
}

}  // namespace

HttpOrigin::Handler Registry::handler() const {
  return [this](const Message& request) {
    if (contains(request.target, ".git/")) return serve_git(request);
    if (request.method == "GET" || request.method == "HEAD") return serve_file(request);
    return response(200, "{}", "Content-Type: application/json\r\n");
  };
}

std::string Registry::serve_git(const Message& request) const {
  const auto parts = split(request.target, '?');
  const auto reply =
      run({"git", "http-backend"},
          {.env = {"GIT_PROJECT_ROOT=" + root_.path(), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=lab",
                   "REQUEST_METHOD=" + request.method, fmt::format("PATH_INFO={}", parts.front()),
                   fmt::format("QUERY_STRING={}", parts.size() > 1 ? parts[1] : ""),
                   "CONTENT_TYPE=" + request.header("Content-Type"),
                   "HTTP_CONTENT_ENCODING=" + request.header("Content-Encoding"),
                   "GIT_PROTOCOL=" + request.header("Git-Protocol")},
           .input = request.body})
          .out;
  const auto blank_line = reply.find("\r\n\r\n");
  if (blank_line == std::string::npos || reply.starts_with("Status:")) return response(404);
  return response(200, reply.substr(blank_line + 4), reply.substr(0, blank_line + 2));
}

std::string Registry::serve_file(const Message& request) const {
  const auto path = root_.path() + request.target.substr(0, request.target.find('?'));
  if (exists(path + "/index.html"))
    return response(200, read_text(path + "/index.html"), "Content-Type: text/html\r\n");
  return exists(path) && !exists(path + "/") ? response(200, read_text(path)) : response(404);
}

void Registry::add_repository(const std::string& name, const Fields& files) const {
  with_files(
      files,
      shell(R"(git init -qb main && git add . && git "$@" commit -qm first && git clone -q --bare . "$0")") +
          Words{root_ / name} + kGitAuthor);
}

std::string Registry::last_subject(const std::string& repository) const {
  return std::string(trim(output_of({"git", "--git-dir", root_ / repository, "log", "-1", "--format=%s"})));
}

void Registry::add_python_package(const std::string& name, const std::string& url) const {
  const auto wheel = fmt::format("packages/{}-1.0.0-py3-none-any.whl", name);
  const auto info = name + "-1.0.0.dist-info";
  add_file(wheel, "");
  with_files({{name + "/__init__.py", ""},
              {info + "/METADATA", fmt::format("Metadata-Version: 2.1\nName: {}\nVersion: 1.0.0\n", name)},
              {info + "/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"},
              {info + "/RECORD", ""}},
             {"python3", "-m", "zipfile", "-c", root_ / wheel, name, info});
  add_file("simple/" + name + "/index.html",
           fmt::format(R"(<!DOCTYPE html><a href="{}/{}">wheel</a>)", url, wheel));
}

void Registry::add_npm_package(const std::string& name, const std::string& url) const {
  const auto identity = fmt::format(R"("name": "{}", "version": "1.0.0")", name);
  const auto file = fmt::format("tarballs/-/{}-1.0.0.tgz", name.substr(name.find('/') + 1));
  add_file(file, tarball("package",
                         {{"package.json", '{' + identity + '}'}, {"index.js", "module.exports = 1;\n"}}));
  auto escaped = name;
  if (const auto slash = name.find('/'); slash != std::string::npos) escaped.replace(slash, 1, "%2f");
  add_file(escaped, fmt::format(R"({{"name": "{}", "dist-tags": {{"latest": "1.0.0"}},
                                     "versions": {{"1.0.0": {{{}, "dist": {{"tarball": "{}/{}"}}}}}}}})",
                                name, identity, url, file));
}

void Registry::add_debian_package(const std::string& name) const {
  const auto content = noise(2000);  // apt checks the size and the hash, and only dpkg looks inside
  add_file(fmt::format("debian/{}.deb", name), content);
  add_file("debian/Packages",
           fmt::format(
               "Package: {0}\nVersion: 1.0.0\nArchitecture: all\nFilename: {0}.deb\nSize: {1}\nSHA256: {2}\n",
               name, content.size(), sha256(content)));
}

void Registry::add_crate(const std::string& name, const std::string& url) const {
  const auto crate = tarball(
      name + "-1.0.0", {{"Cargo.toml", fmt::format("[package]\nname = \"{}\"\nversion = \"1.0.0\"\n", name)},
                        {"src/lib.rs", ""}});
  add_file(fmt::format("crates/{}/1.0.0/download", name), crate);
  add_repository(
      "crates.git",
      {{"config.json", fmt::format(R"({{"dl": "{}/crates"}})", url)},
       {fmt::format("{}/{}/{}", name.substr(0, 2), name.substr(2, 2), name),
        fmt::format(R"({{"name": "{}", "vers": "1.0.0", "deps": [], "features": {{}}, "cksum": "{}"}})", name,
                    sha256(crate))}});
}

}  // namespace weir::lab
