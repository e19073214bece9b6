#pragma once

#include "app/run/session.hpp"
#include "cli/box_options.hpp"

namespace weir::cli {

// The flags that `run` and `agent` share. The object must outlive the parsing of the command line.
class RunOptions {
 public:
  void add_to(Command& command);
  // All of the request but its command. Throws a Failure.
  app::RunRequest load(const BoxOptions::AddSources& add_sources = {}) const;

 private:
  BoxOptions box_;
  app::RunRequest request_;
  std::vector<std::string> labels_;
  bool quiet_ = false;
};

}  // namespace weir::cli
