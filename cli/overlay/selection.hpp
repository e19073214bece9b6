#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "launcher/overlay/stage.hpp"

// What `diff`, `apply` and `discard` act on. Functions here throw a Failure.
namespace weir::cli {

struct StagedWork {
  struct Part {
    launcher::Stage stage;
    std::vector<launcher::StagedChange> changes;  // those chosen
  };

  std::string working_directory;
  std::vector<Part> parts;

  std::string shown(const Part& part, const launcher::StagedChange& change) const;
};

class StageSelection {
 public:
  // --run, and the positional words. The object must outlive the parsing of the command line.
  void add_to(Command& command, const std::string& words_name, const std::string& words_help);

  // The last run, or the one named by --run or by the first word, which is then no path.
  audit::Run take_run(bool takes_paths);
  bool names_run() const { return run_.has_value(); }
  // The changes at or below the paths; all, if none is given.
  StagedWork load(const audit::Run& run) const;

 private:
  std::optional<std::string> run_;
  std::vector<std::string> words_;
};

// Says that the run has nothing staged, and which others have.
void tell_nothing_staged(const audit::Run& run);

}  // namespace weir::cli
