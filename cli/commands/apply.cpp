#include "launcher/overlay/apply.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "audit/query/wording.hpp"
#include "base/diagnostics.hpp"
#include "cli/overlay/selection.hpp"
#include "cli/run/wording.hpp"
#include "launcher/files/runs_on_host.hpp"

namespace weir::cli {
namespace {

// False if any change was refused.
bool apply_part(const StagedWork& work, const StagedWork::Part& part,
                std::vector<launcher::StagedChange>& applied) {
  bool whole = true;
  for (const auto& change : part.changes) {
    if (const auto done = launcher::apply_change(part.stage, change); !done) {
      diagnostics::error(fmt::format("not applied: {}: {}", work.shown(part, change), done.error().message));
      whole = false;
      continue;
    }
    applied.push_back(change);
    const launcher::FileChange made{launcher::join(part.stage.target, change.path), change.kind,
                                    change.mode & S_IFMT};
    if (const auto kind = change.is_folder() ? std::nullopt : launcher::runs_on_host(made)) {
      diagnostics::warn(
          fmt::format("{} ({}) will run on the host, or steer what does", work.shown(part, change), *kind));
    }
  }
  return whole;
}

int apply(StageSelection& selection) {
  const auto run = selection.take_run(true);
  if (!launcher::has_stages(run)) {
    tell_nothing_staged(run);
    return kExitNo;
  }
  const auto lock = launcher::lock_stages(run);
  const auto work = selection.load(run);
  bool whole = true;
  std::size_t applied = 0, left = 0;
  for (const auto& part : work.parts) {
    std::vector<launcher::StagedChange> made;
    whole = apply_part(work, part, made) && whole;
    applied += launcher::without_implied_folders(made).size();
    left += launcher::without_implied_folders(launcher::staged_changes(part.stage)).size();
  }
  auto text = "applied " + audit::counted(applied, "change");
  if (left == 0 && whole) {
    launcher::remove_stages(run);
  } else {
    text += fmt::format("; {} still staged in run {}: see weir diff, or weir discard", left, run.id);
  }
  diagnostics::info(text);
  return whole ? kExitYes : kExitNo;
}

}  // namespace

Command apply_command() {
  const auto selection = std::make_shared<StageSelection>();
  Command command{.name = "apply",
                  .summary = "Make a run's staged changes in your folder",
                  .examples = "  weir apply\n  weir apply src tests/new_test.c"};
  selection->add_to(command, "PATH", "Only these files or folders; the rest stays staged");
  command.run = [selection] { return apply(*selection); };
  return command;
}

}  // namespace weir::cli
