// weir-bench [--quick] [ROW...]
#include <fmt/core.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include <algorithm>

#include "base/text.hpp"
#include "bench/comparison.hpp"
#include "bench/load.hpp"
#include "tests/lab/weir.hpp"

namespace weir::bench {

struct Row {
  std::string name;
  void (*run)(const Effort&);
};
#include "bench_rows.inc"

namespace {

// Takes the first two cores that this process may use, and moves to the second.
void take_cores(Effort& effort) {
  cpu_set_t allowed{};
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  if (cores.size() < 2)
    throw Failure("the benchmark needs two cores: one for the proxy and one for the load");
  effort.proxy_core = std::to_string(cores[0]);
  effort.load_core = std::to_string(cores[1]);
  CPU_ZERO(&allowed);
  CPU_SET(cores[1], &allowed);
  ::sched_setaffinity(0, sizeof allowed, &allowed);
}

void enter_lab() {
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &descriptors);
  lab::enter(::geteuid() == 0 ? lab::User::unprivileged : lab::User::caller);
  // Closed connections would otherwise use up the ports within a run.
  lab::write_text("/proc/sys/net/ipv4/tcp_max_tw_buckets", "0");
}

void describe_method(const Effort& effort) {
  const auto cpu = lab::output_of({"sed", "-n", "/^model name/{s/.*: //p;q}", "/proc/cpuinfo"});
  utsname system{};
  ::uname(&system);
  fmt::print(
      "{} on {}, {} cores, Linux {}\n"
      "Each proxy has one core, an allowlist, and a log in a file on tmpfs; origin and load share another "
      "core.\n"
      "Medians of up to {} alternating rounds. Ratio: the first line's work for the same cost, over this "
      "line's.\n",
      trim(lab::run_weir({"--version"}).out), trim(cpu), ::sysconf(_SC_NPROCESSORS_ONLN), system.release,
      effort.rounds);
  if (effort.quick)
    fmt::print("This is a quick run: it shows that the rows work, and its figures are rough.\n");
}

std::vector<Row> choose_rows(const lab::Words& names) {
  auto rows = all_rows();
  for (const auto& name : names) {
    if (std::ranges::count(rows, name, &Row::name) > 0) continue;
    std::string known;
    for (const auto& row : rows) known += ' ' + row.name;
    throw Failure(
        fmt::format("no row \"{}\"; usage: ./dev bench [--quick] [ROW...], with rows from:{}", name, known));
  }
  if (!names.empty())
    std::erase_if(rows, [&](const Row& row) { return std::ranges::count(names, row.name) == 0; });
  return rows;
}

int run(lab::Words arguments) {
  if (!arguments.empty() && arguments[0] == kBoxedLoadFlag) return run_boxed_load(arguments);
  Effort effort;
  if (std::erase(arguments, "--quick") > 0) effort = {.quick = true, .rounds = 1, .run = Duration(300)};
  const auto rows = choose_rows(arguments);
  enter_lab();
  take_cores(effort);
  describe_method(effort);
  int failures = 0;
  for (const auto& row : rows) {
    try {
      row.run(effort);
    } catch (const std::exception& failure) {
      fmt::print("\nThe row {} failed: {}\n", row.name, failure.what());
      ++failures;
    }
  }
  return failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace weir::bench

int main(int argc, char** argv) try {
  return weir::bench::run({argv + 1, argv + argc});
} catch (const std::exception& failure) {
  std::fprintf(stderr, "bench: %s\n", failure.what());
  return 2;
}
