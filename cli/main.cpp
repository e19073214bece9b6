#include <string_view>

#include "app/export/poster_main.hpp"
#include "app/gate/gate_main.hpp"
#include "app/ssh/filter_main.hpp"
#include "cli/command.hpp"
#include "launcher/process/init.hpp"
#include "launcher/process/init_process.hpp"

namespace weir::cli {
#include "commands.inc"
}  // namespace weir::cli

int main(int argc, char** argv) {
  const std::string_view name = argc > 0 ? argv[0] : "";
  if (name == weir::launcher::kInitName) weir::launcher::run_init();
  if (name == weir::app::kGateProcessName) return weir::app::gate_main();
  if (name == weir::app::ssh::kFilterProcessName) return weir::app::ssh::filter_main();
  if (name == weir::app::kPosterProcessName) return weir::app::poster_main();
  return weir::cli::dispatch(weir::cli::all_commands(), argc, argv);
}
