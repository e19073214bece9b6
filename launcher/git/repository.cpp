#include "launcher/git/repository.hpp"

#include <fcntl.h>

#include "base/kernel.hpp"
#include "base/text.hpp"
#include "launcher/files/path.hpp"
#include "launcher/files/walk.hpp"
#include "launcher/git/config.hpp"

namespace weir::launcher {
namespace {

// Each costs several mounts, and the kernel allows a namespace 100,000.
constexpr std::size_t kMaxHookFolders = 1000;

// The path that a one-line file in `folder` names.
std::optional<std::string> pointer_in(const std::string& folder, std::string_view name,
                                      std::string_view label = "") {
  const auto text = read_at(AT_FDCWD, join(folder, name));
  if (!text || !text->starts_with(label)) return {};
  return join(folder, trim(std::string_view(*text).substr(label.size())));
}

// Empty if it does not exist.
std::string real_path(const std::optional<std::string>& path) {
  if (!path) return {};
  const auto resolved = resolve_path(*path);
  return resolved ? resolved->path : "";
}

bool holds_repository(const std::string& folder) {
  return status_of(join(folder, "HEAD")) && status_of(join(folder, "objects"));
}

GitConfig config_of(const HostSystem& host, const std::string& common_folder) {
  GitConfig config;
  for (const auto* name : {"config", "config.worktree"}) config.read(host, join(common_folder, name));
  return config;
}

std::optional<Repository> repository_at(const HostSystem& host, const std::string& top) {
  const auto entry = join(top, ".git");
  const auto status = status_of(entry);
  if (!status) return {};
  if (S_ISDIR(status->st_mode)) return Repository{top, entry, entry};
  const auto own = real_path(pointer_in(top, ".git", "gitdir:").value_or(entry));
  if (own.empty()) return {};
  if (const auto common = parent_of(parent_of(own));
      name_of(parent_of(own)) == "worktrees" && holds_repository(common)) {
    return Repository{top, own, common, real_path(pointer_in(own, "gitdir")) == entry};
  }
  if (!holds_repository(own)) return {};
  const auto named = config_of(host, own).values_of("core.worktree");
  return Repository{top, own, own, !named.empty() && real_path(join(own, named.back())) == top};
}

void add_hook_folder(const std::string& folder, std::set<std::string>& hooks) {
  if (!hooks.insert(folder).second) return;
  for (const auto& entry : entries_at(AT_FDCWD, folder).value_or(std::vector<FolderEntry>())) {
    if (link_target(AT_FDCWD, join(folder, entry.name))) hooks.insert(join(folder, entry.name));
  }
}

// A .git folder counts whatever it seems to hold: an earlier box may have made it unreadable.
bool is_repository(const TreeNode& node) {
  return S_ISDIR(node.stamp.mode) &&
         (node.name == ".git" || (node.child("HEAD") != nullptr && node.child("objects") != nullptr));
}

void add_repository(const HostSystem& host, const std::string& folder, const GitConfig& users,
                    GitFiles& found) {
  found.repositories.insert(folder);
  add_hook_folder(join(folder, "hooks"), found.hooks);
  auto config = config_of(host, folder);
  // git runs hooks at the top of a work tree, and so a relative core.hooksPath starts there.
  std::set<std::string> tops = {name_of(folder) == ".git" ? parent_of(folder) : folder};
  for (const auto& named : config.values_of("core.worktree")) tops.insert(join(folder, named));
  for (const auto& worktree : linked_worktrees(folder)) {
    tops.insert(parent_of(worktree.git_file));
    config.read(host, join(worktree.record, "config.worktree"));
  }
  if (!config.unread.empty()) throw Failure("cannot search for git hooks, since " + config.unread);
  found.configuration.insert(config.files.begin(), config.files.end());

  // Every value counts, since the next branch may meet another condition.
  for (const auto& values : {users.values_of("core.hookspath"), config.values_of("core.hookspath")}) {
    for (const auto& chosen : values) {
      for (const auto& top : tops) {
        if (found.hooks.size() <= kMaxHookFolders) add_hook_folder(git_path(host, top, chosen), found.hooks);
      }
    }
  }
}

}  // namespace

std::optional<Repository> find_repository(const HostSystem& host, const std::string& folder) {
  for (auto top = folder; top.size() > 1; top = parent_of(top)) {
    if (auto repository = repository_at(host, top)) return repository;
  }
  return {};
}

std::vector<LinkedWorktree> linked_worktrees(const std::string& common_folder) {
  std::vector<LinkedWorktree> worktrees;
  const auto records = join(common_folder, "worktrees");
  for (const auto& entry : entries_at(AT_FDCWD, records).value_or(std::vector<FolderEntry>())) {
    const auto record = join(records, entry.name);
    if (const auto file = pointer_in(record, "gitdir")) worktrees.push_back({record, *file});
  }
  return worktrees;
}

GitFiles find_git_files(const HostSystem& host, const std::string& top, const TreeNode& tree) {
  const auto users = users_git_config(host);
  GitFiles found{.configuration = users.files};
  for (const auto& usual : users.values_of("core.hookspath")) {
    if (usual.starts_with('/') || usual.starts_with("~/")) add_hook_folder(host.absolute(usual), found.hooks);
  }
  for (const auto& path : find_paths(tree, is_repository)) {
    if (found.hooks.size() <= kMaxHookFolders) add_repository(host, join(top, path), users, found);
  }
  if (found.hooks.size() > kMaxHookFolders)
    throw Failure(top + " holds too many git repositories to guard their hooks; grant a smaller folder");
  return found;
}

}  // namespace weir::launcher
