#include <memory>

#include "base/diagnostics.hpp"
#include "cli/overlay/selection.hpp"

namespace weir::cli {
namespace {

int discard(StageSelection& selection) {
  const auto run = selection.take_run(false);
  if (!launcher::has_stages(run)) {
    tell_nothing_staged(run);
    return kExitNo;
  }
  const auto lock = launcher::lock_stages(run);
  launcher::remove_stages(run);
  diagnostics::info("discarded the staged changes of run " + run.id);
  return kExitYes;
}

}  // namespace

Command discard_command() {
  const auto selection = std::make_shared<StageSelection>();
  Command command{
      .name = "discard", .summary = "Throw a run's staged changes away", .examples = "  weir discard"};
  selection->add_to(command, "RUN", "The same as --run");
  command.run = [selection] { return discard(*selection); };
  return command;
}

}  // namespace weir::cli
