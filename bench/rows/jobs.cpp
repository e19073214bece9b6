#include <fmt/core.h>

#include "base/text.hpp"
#include "bench/wall_time.hpp"
#include "tests/lab/dns_server.hpp"
#include "tests/lab/registry.hpp"
#include "tests/lab/weir.hpp"

namespace weir::bench {
namespace {

using lab::operator+;

// Each run starts in a fresh folder that holds `files`.
void compare_job(const Effort& effort, const std::string& title, const lab::Fields& files,
                 const lab::Words& job, int rounds = 5, double goal = 1 / 1.1) {
  const lab::TempDir settings;
  const lab::Words box = {
      lab::weir_path(), "run", "-p", settings.write("policy.yaml", lab::policy("allow: [site.example]")),
      "--write",        ".",   "--"};
  const auto time = [&](const lab::Words& command) {
    const lab::TempDir folder;
    for (const auto& [path, content] : files) folder.write(path, content);
    return Figures{wall_seconds(effort, command, folder.path())};
  };
  compare(effort.in_at_most(rounds),
          {"jobs: " + title,
           {"seconds"},
           {{"in the box", [&] { return time(box + job); }}, {"outside", [&] { return time(job); }, goal}}});
}

void clone(const Effort& effort, const lab::Registry& registry) {
  constexpr std::size_t kFileSize = 16 << 10;
  const std::size_t count = effort.quick ? 100 : 4000;
  const auto text = to_hex(lab::noise(count * kFileSize / 2));
  lab::Fields files;
  for (std::size_t i = 0; i < count; ++i)
    files.emplace_back(fmt::format("{}/{}.txt", i % 50, i), text.substr(i * kFileSize, kFileSize));
  registry.add_repository("app.git", files);
  compare_job(effort, fmt::format("git clone of {} files of 16 KiB", count), {},
              {"git", "clone", "-q", "http://site.example/app.git"});
}

void install(const Effort& effort, const lab::Registry& registry) {
  const int count = effort.quick ? 10 : 200;
  std::string dependencies;
  for (int i = 0; i < count; ++i) {
    registry.add_npm_package(fmt::format("package-{}", i), "http://site.example");
    dependencies += fmt::format(R"(, "package-{}": "1.0.0")", i);
  }
  compare_job(effort, fmt::format("npm install of {} packages, with an empty cache", count),
              {{"package.json", R"({"dependencies": {)" + dependencies.substr(1) + "}}"}},
              {"npm", "install", "--no-audit", "--no-update-notifier", "--cache", "cache", "--registry",
               "http://site.example"},
              15, 0.95);
}

void build(const Effort& effort) {
  const int count = effort.quick ? 20 : 700;
  lab::Fields files = {{"Makefile", "all: $(patsubst %.c,%.o,$(wildcard *.c))\n"}};
  for (int i = 0; i < count; ++i)
    files.emplace_back(fmt::format("{}.c", i), fmt::format("int add_{0}(int x) {{ return x + {0}; }}\n", i));
  compare_job(effort,
              fmt::format("make -j2 of {} small C files, which starts {} processes", count, 3 * count), files,
              {"make", "-s", "-j2"});
}

}  // namespace

void jobs_row(const Effort& effort) {
  lab::DnsServer dns;
  dns.add("site.example", "203.0.113.10");
  const lab::Registry registry;
  const lab::HttpOrigin origin("203.0.113.10:80", registry.handler());
  clone(effort, registry);
  install(effort, registry);
  build(effort);
}

}  // namespace weir::bench
