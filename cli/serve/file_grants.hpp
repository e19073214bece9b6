#pragma once

#include <set>
#include <string>

#include "cli/serve/options.hpp"
#include "launcher/process/landlock.hpp"

namespace weir::cli {

// What a confined gate can still open. Each path exists and has no symlink in it.
struct FileGrants {
  std::set<std::string> read;
  std::set<std::string> write;   // folders, for regular files only
  std::set<std::string> remove;  // folders
};

FileGrants plan_grants(const policy::Policy& policy, const ServeOptions& options);

void add_rules(launcher::LandlockRules& rules, const FileGrants& grants);

}  // namespace weir::cli
