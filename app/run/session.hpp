#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/run/settings.hpp"

namespace weir::app {

struct RunRequest {
  BoxSettings settings;
  std::vector<std::string> command;
  std::optional<std::string> log;
  std::optional<std::string> receipt;
  std::optional<std::string> ask_key;
  bool sanitize = false;
  bool continues = false;
  std::vector<std::string> fail_on;
  std::string attribution;  // from attribution_members()
};

// One run, from the plan of its files to its receipt. Returns weir's exit code, or throws a Failure.
// The process must have one thread, and can make only one run.
int run_in_box(const RunRequest& request);

}  // namespace weir::app
