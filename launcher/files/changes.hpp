#pragma once

#include <string>
#include <vector>

#include "audit/runs.hpp"
#include "launcher/files/plan.hpp"

namespace weir::launcher {

struct FileReport {
  std::vector<FileChange> changes;
  // Folders in which a change would have gone unnoticed.
  std::vector<std::string> unseen;
  bool may_have_staged = false;
};

// After a run: what differs under the folders that it could write. This compares the folders
// themselves, so no trick of the box hides a change, but one that the host made meanwhile is listed too.
FileReport find_changes(const FilePlan& plan, const audit::Run& run);

}  // namespace weir::launcher
