#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "audit/runs.hpp"
#include "base/fd.hpp"
#include "launcher/files/plan.hpp"

// What a run wrote to an --overlay. It is kept in the run's folder, under overlay/N/: `upper` and
// `work` are the kernel's, and `before` names the folder and lists what it held at the start.
// Functions here throw a Failure.
namespace weir::launcher {

// Returns the stage's folder for each overlay of the plan.
std::map<std::string, std::string> prepare_stages(const audit::Run& run, const FilePlan& plan);

struct Stage {
  std::string folder;
  std::string target;      // the user's folder
  std::string started_in;  // the run's working directory
  Tree before;

  std::string upper() const { return folder + "/upper"; }
  // `current` is what the host has at that relative path now.
  bool has_changed_on_host(const std::string& path, const std::optional<struct stat>& current) const;
};

// Held by a run and by whatever changes its stages, so that only one does at a time.
Fd lock_stages(const audit::Run& run);

bool has_stages(const audit::Run& run);
std::vector<Stage> load_stages(const audit::Run& run);

// One way in which the stage differs from the user's folder as it is now.
struct StagedChange {
  std::string path;  // relative to the target
  FileChange::Kind kind = FileChange::Kind::modified;
  mode_t mode = 0;         // in the stage; 0 if deleted
  mode_t host_mode = 0;    // 0 if the host has nothing there
  bool conflicts = false;  // the host's side has changed since the run began

  Stamp host_stamp;  // by stamp_of_content(), when the two were compared

  bool is_folder() const { return S_ISDIR(mode != 0 ? mode : host_mode); }
};

// With the time of the last write. The change time also moves when another link to the file is removed.
Stamp stamp_of_content(const std::optional<struct stat>& status);

// In the order in which they can be applied.
std::vector<StagedChange> staged_changes(const Stage& stage);

// A folder is left out where a change inside it tells the same.
std::vector<StagedChange> without_implied_folders(const std::vector<StagedChange>& changes);

// Opens a staged file for reading, whatever mode the box gave it.
Fd open_staged(const Stage& stage, const std::string& path);
std::optional<std::string> staged_link_target(const Stage& stage, const std::string& path);

void remove_stages(const audit::Run& run);

}  // namespace weir::launcher
