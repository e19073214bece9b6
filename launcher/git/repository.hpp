#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "launcher/host_system.hpp"

// Where git keeps what, as gitrepository-layout(5) tells it.
namespace weir::launcher {

struct TreeNode;

struct Repository {
  std::string top;            // of the work tree
  std::string git_folder;     // with the work tree's HEAD and index
  std::string common_folder;  // with the objects, the refs and the configuration
  // Anyone can write a .git file. Only the repository's owner can have written the way back, as git does
  // for a linked worktree and for a submodule.
  bool points_back = false;
};

// The one that git would find from this folder.
std::optional<Repository> find_repository(const HostSystem& host, const std::string& folder);

struct LinkedWorktree {
  std::string record;    // its folder in the repository, which git prunes once it misses the other
  std::string git_file;  // its .git, as the record names it
};
std::vector<LinkedWorktree> linked_worktrees(const std::string& common_folder);

// The repositories in a tree, and what they will run or obey. The paths need not exist.
struct GitFiles {
  std::set<std::string> repositories;  // their common folders
  std::set<std::string> hooks;         // their folders, those of core.hooksPath too, and the symlinks in them
  std::set<std::string> configuration;  // the user's own too, and all that is included
};
// Throws a Failure where it could miss a hook.
GitFiles find_git_files(const HostSystem& host, const std::string& top, const TreeNode& tree);

}  // namespace weir::launcher
