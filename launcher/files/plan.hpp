#pragma once

#include <array>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/files/path.hpp"
#include "launcher/files/tree.hpp"
#include "launcher/host_system.hpp"
#include "policy/settings.hpp"

// Decides what the box sees. Every path is resolved here, once; root.hpp then only carries it out.
namespace weir::launcher {

class Baseline;

// The box has its own of these, and of the home folder.
inline constexpr std::array kScratchFolders = {"/tmp", "/var/tmp", "/dev/shm"};

enum class Access {
  scratch,  // the box's own: writable, and but for a lasting home, empty at first and gone at the end
  read,
  write,
  overlay,
};

// The flag that grants it.
std::string_view flag_of(Access access);

// Why a path is in the box.
enum class MountReason { system, toolchain, working_directory, granted, guard };

struct Mount {
  Access access = Access::read;
  MountReason reason = MountReason::system;
};

struct FilePlan {
  std::string home;
  // The host's folder that the box has as `home`, if that is to last. Its mount is still Access::scratch.
  std::string lasting_home;
  std::string working_directory;
  // A path is the same in the box as outside. A parent sorts before its children.
  std::map<std::string, Mount> mounts;
  std::vector<Symlink> links;
  // Covered by something that cannot be opened.
  std::set<std::string> hidden;
  // Files that seem not to exist. Maven and git, for two, would stop at settings that they cannot open.
  std::set<std::string> absent;
  // What was to be hidden, whether or not the box would have seen it.
  std::set<std::string> withheld;
  // The .git file of each linked worktree that the box does not see, though it sees the repository.
  std::set<std::string> unseen_worktrees;
  // Cannot be renamed or removed, so that nothing guarded below them can be swapped.
  std::set<std::string> pinned;
  // What each --write and --overlay path held before the run.
  std::map<std::string, std::shared_ptr<Baseline>> before;

  // Files and folders that this user's git or shell will run, each with its kind. They need not exist.
  std::map<std::string, std::string_view> run_by_host;

  // The innermost mount that holds `path`, if any.
  const std::pair<const std::string, Mount>* mount_of(const std::string& path) const;
  // Whether the box sees the host's `path`.
  bool shows(const std::string& path) const;
  bool lets_change(const std::string& path) const;
  bool is_in_lasting_home(const std::string& path) const;
  // Whether what is written there is gone at the end.
  bool is_throwaway(const std::string& path) const;
  // Whether this very file was to be hidden, so that the box may not get a copy either.
  bool withholds(const std::string& path) const;
  // Whether the box can decide what the host finds at an absolute path, by a symlink on the way too.
  bool lets_replace(const std::string& path) const;
  // Whether a --write of a folder further up covers `path` too.
  bool is_inside_written_folder(const std::string& path) const;
};

// Whether weir can give the box a new file at `path`: no grant, hidden path or symlink of the host's is in
// the way.
bool can_place(const FilePlan& plan, const std::string& path);

// Whoever wrote the workspace may have left `out` as a symlink to ~/.ssh.
bool leaves_workspace(const HostSystem& host, const ResolvedPath& resolved);

// For a policy that is loaded while the box runs. An editor that saves by renaming takes the mount off
// a guarded file, so none can be trusted in a folder that the box can write. Throws a Failure.
void check_out_of_reach(const FilePlan& plan, const policy::NamedFile& file);

// What a run takes over with --continue, by the overlay's folder.
using StagedTrees = std::map<std::string, Tree>;

// `guarded` are weir's own files: none can be changed, and a secret one cannot be read.
// Throws a Failure for a grant that cannot be given.
FilePlan plan_files(const HostSystem& host, const policy::FileSettings& grants,
                    const std::vector<policy::NamedFile>& guarded,
                    const std::vector<policy::PresetUse>& presets = {}, const StagedTrees& staged = {});

}  // namespace weir::launcher
