#include "app/run/prune.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>

#include "base/diagnostics.hpp"
#include "base/kernel.hpp"
#include "base/units.hpp"
#include "launcher/home/lasting_home.hpp"
#include "launcher/overlay/stage.hpp"
#include "logtools/query/wording.hpp"

namespace weir::app {
namespace {

// A run makes its folder a moment before it locks it, and its log later still.
constexpr std::chrono::minutes kTimeToStart{1};
constexpr std::chrono::days kHintInterval{1};
// Measuring more would slow every run down.
constexpr std::size_t kRunsMeasuredEachTime = 20;

Duration age_of(const struct stat& status) {
  const auto written = WallClock::from_time_t(status.st_mtim.tv_sec) +
                       std::chrono::microseconds(status.st_mtim.tv_nsec / 1000);
  return std::chrono::duration_cast<Duration>(WallClock::now() - written);
}

bool is_locked(const Fd& file, int kind) {
  return file && ::flock(file.get(), kind | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

void prune_run(const audit::Run& run, Duration age, bool dry_run, PruneReport& report) {
  const auto folder = open_at(AT_FDCWD, run.folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  if (!folder) return;
  const auto log = status_of(run.log_path());
  if (age_of(log ? *log : status_at(folder.get(), "").value()) <
      (log ? age : std::max<Duration>(age, kTimeToStart))) {
    ++report.younger;
    return;
  }
  // A run of weir 0.1 locks only its log.
  if (is_locked(folder, LOCK_EX) ||
      is_locked(open_at(AT_FDCWD, run.log_path(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW), LOCK_SH))
    return report.live.push_back(run);
  if (launcher::has_stages(run)) return report.staged.push_back(run);
  const auto bytes = launcher::scan_tree(run.folder).disk_bytes;
  if (!dry_run) launcher::remove_tree(run.folder);
  report.freed_bytes += bytes;
  report.removed.push_back(run);
}

std::uint64_t log_bytes_of(const audit::Run& run) {
  std::uint64_t bytes = 0;
  auto status = status_of(run.log_path());
  for (int number = 1; status; status = status_of(fmt::format("{}.{}", run.log_path(), number++)))
    bytes += static_cast<std::uint64_t>(status->st_size);
  return bytes;
}

// Each of these two is empty if there is no need.
std::string hint_at_runs(const std::string& state, const std::vector<audit::Run>& runs) {
  auto text = logtools::counted(runs.size(), "run");
  if (runs.size() < kManyRuns) {
    std::uint64_t bytes = 0;
    for (const auto& run : runs) bytes += log_bytes_of(run);
    if (bytes < kManyLogBytes) return {};
    text += fmt::format(", with {} of logs", format_size(bytes));
  }
  return fmt::format("{} holds {}\nto remove the old ones: weir prune --older-than 7d", state, text);
}

std::string hint_at_homes(const std::string& state) {
  const auto bytes = launcher::noted_size_of_homes();
  if (bytes < kManyHomeBytes) return {};
  return fmt::format(
      "{} holds {} in lasting homes\nto remove some: weir home list; then weir home remove NAME", state,
      format_size(bytes));
}

}  // namespace

PruneReport prune_runs(Duration age, bool dry_run) {
  PruneReport report;
  const auto runs = audit::list_runs().value();
  for (const auto& run : runs) {
    try {
      prune_run(run, age, dry_run, report);
    } catch (const Failure& failure) {
      report.errors.emplace_back(failure.what());
    }
  }
  return report;
}

void hint_at_pruning() {
  const auto state = audit::state_folder();
  if (!state) return;
  const auto mark = *state + "/prune-hint";
  if (const auto told = status_of(mark); told && age_of(*told) < kHintInterval) return;
  const auto runs = audit::list_runs();
  if (!runs) return;
  bool is_done_for_today = runs->size() > kRunsMeasuredEachTime;
  for (const auto& hint : {hint_at_runs(*state, *runs), hint_at_homes(*state)}) {
    if (hint.empty()) continue;
    diagnostics::info(hint);
    is_done_for_today = true;
  }
  if (is_done_for_today) ::futimens(open_at(AT_FDCWD, mark, O_WRONLY | O_CREAT).get(), nullptr);
}

}  // namespace weir::app
