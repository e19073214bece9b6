#include "cli/command.hpp"

namespace weir::cli {
#include "commands.inc"
}  // namespace weir::cli

int main(int argc, char** argv) {
  return weir::cli::dispatch(weir::cli::all_commands(), argc, argv);
}
