#include "bench/wall_time.hpp"
#include "tests/lab/files.hpp"

namespace weir::bench {

void start_row(const Effort& effort) {
  const lab::TempDir folder;
  const auto time = [&](const lab::Words& command) {
    std::vector<double> milliseconds(effort.quick ? 10 : 25);
    for (auto& one : milliseconds) one = wall_seconds(effort, command, folder.path()) * 1e3;
    return Figures{percentile(milliseconds, 0.5), percentile(milliseconds, 0.99)};
  };
  const lab::Words weir = {lab::weir_path(), "run", "--", "true"};
  const lab::Words bubblewrap = {"bwrap", "--unshare-all", "--ro-bind", "/",       "/",    "--proc",
                                 "/proc", "--dev",         "/dev",      "--tmpfs", "/run", "true"};
  compare(effort,
          {"start: a box around `true`, from exec to exit",
           {"p50 ms", "p99 ms"},
           {{"weir run", [&] { return time(weir); }}, {"bubblewrap", [&] { return time(bubblewrap); }, 0.65}},
           "bubblewrap sets up no proxy, resolver, system call filter or log."});
}

}  // namespace weir::bench
