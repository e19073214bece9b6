#include "bench/proxies.hpp"
#include "bench/wall_time.hpp"
#include "tests/lab/gate_process.hpp"
#include "tests/lab/registries.hpp"

namespace weir::bench {
namespace {

constexpr std::string_view kMinimumAge = "packages: {min_age: 7d}";

void install_with_age_check(const Effort& effort, const lab::Registries& registries) {
  const auto install = [&](std::string_view sections) {
    const lab::TempDir settings, project;
    project.write("package.json", R"({"dependencies": {"tree": "1.0.1"}})");
    return Figures{wall_seconds(
        effort,
        {lab::weir_path(), "run", "-q", "-p", settings.write("policy.yaml", registries.policy_with(sections)),
         "--allow", "preset:npm", "--write", ".", "--", "npm", "install", "--no-audit",
         "--no-update-notifier", "--registry", "https://registry.example/npm/"},
        project.path())};
  };
  install(kMinimumAge);  // the registry makes each file when it is first asked for it
  install("");
  compare(effort.in_at_most(5),
          {"packages: npm install of 200, each of which has a version to withhold",
           {"seconds"},
           {{"with a minimum age", [&] { return install(kMinimumAge); }},
            {"without", [&] { return install(""); }, 1 / 1.1}},
           "A filtered list of versions is marked no-store, which spares npm the work of caching it."});
}

void huge_packument(const Effort& effort, const lab::Registries& registries) {
  const auto growth = [&] {
    lab::Box box(registries.policy_with(kMinimumAge));
    auto run = box.start(
        lab::shell("for name in a huge; do curl -sf --compressed https://registry.example/npm/$name "
                   ">/dev/null && echo got $name; read line; done"));
    run.await_output("got a");
    const auto before = lab::memory_kib(lab::gate_of(run), "VmHWM");
    run.write("\n");
    run.await_output("got huge");
    return Figures{static_cast<double>(lab::memory_kib(lab::gate_of(run), "VmHWM") - before) / 1024};
  };
  compare(effort.in_at_most(1),
          {"packages: a packument of 50 MB",
           {"more MiB at peak"},
           {{"weir", growth}, {"the most that is wanted", [] { return Figures{32}; }, 1}}});
}

void advisories(const Effort& effort) {
  const lab::TempDir folder;
  std::string records;
  for (int number = 0; number < 200'000; ++number) {
    records +=
        fmt::format(
            R"({{"id":"MAL-2025-{0}","affected":[{{"package":{{"ecosystem":"npm","name":"a-bad-package-{0}"}},)"
            R"("ranges":[{{"type":"SEMVER","events":[{{"introduced":"0"}}]}}]}}]}})",
            number) +
        "\n";
  }
  const auto start = [&](const std::string& denied) {
    return Figures{
        wall_seconds(effort, {lab::weir_path(), "run", "--deny-package", denied, "true"}, folder.path())};
  };
  const auto source = "osv:" + folder.write("records.jsonl", records);
  start(source);
  compare(effort.in_at_most(5),
          {"packages: weir run -- true, with OSV records that have been compiled",
           {"seconds"},
           {{"200,000 records", [&] { return start(source); }}, {"one name", [&] { return start("a"); }}}});
}

void search_of_many_logs(const Effort& effort, const lab::Registries& registries) {
  const int runs = effort.quick ? 200 : 2000;
  const lab::TempDir folder;
  lab::Box box(registries.policy_with("packages:"));
  box.run(lab::shell(
      "curl -sf $(seq 200 | sed 's|.*|https://registry.example/npm/p&/-/p&-1.0.0.tgz|') >/dev/null"));
  const auto log = box.log().text();
  for (int run = 0; run < runs; ++run) folder.write(fmt::format("{}.jsonl", run), log);
  const auto seconds = [&](const lab::Words& command) {
    return Figures{wall_seconds(effort, command, folder.path())};
  };
  compare(effort.in_at_most(3),
          {fmt::format("packages: which of {} runs, with 200 downloads each, fetched one package", runs),
           {"seconds"},
           {{"weir log packages",
             [&] { return seconds({lab::weir_path(), "log", "packages", ".", "p7@1.0.0"}); }},
            {"jq", [&] {
               return seconds(lab::shell(R"(jq -c 'select(.package == "p7" and .sha256)' *.jsonl)"));
             }}}});
}

}  // namespace

void packages_row(const Effort& effort) {
  const lab::Registries registries;
  install_with_age_check(effort, registries);
  huge_packument(effort, registries);
  advisories(effort);
  search_of_many_logs(effort, registries);
}

}  // namespace weir::bench
