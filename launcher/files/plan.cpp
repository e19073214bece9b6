#include "launcher/files/plan.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/diagnostics.hpp"
#include "base/kernel.hpp"
#include "base/text.hpp"
#include "launcher/files/baseline.hpp"
#include "launcher/files/glob.hpp"
#include "launcher/files/staged_paths.hpp"
#include "launcher/files/system_paths.hpp"
#include "launcher/files/toolchains.hpp"
#include "launcher/git/repository.hpp"
#include "sandbox/landlock.hpp"

namespace weir::launcher {
namespace {

// The box has its own, even when "/" is granted.
constexpr std::array<std::string_view, 5> kOwnTopFolders = {"/proc", "/dev", "/sys", "/run", "/tmp"};
constexpr std::size_t kMaxSocketTableBytes = 64 << 20;
constexpr std::size_t kMaxUnseenWorktrees = 1000;

// `weir agent` grants the whole repository, from whichever of its folders it starts, so an earlier box may
// have left a symlink anywhere in it. It may have made an inner repository too, so the outermost one counts.
HostSystem from_top_of_project(HostSystem host) {
  const auto home = resolve_existing_part(host.home).path;
  for (auto found = find_repository(host, host.working_directory); found && !is_within(home, found->top);
       found = find_repository(host, parent_of(found->top))) {
    host.working_directory = found->top;
  }
  return host;
}

class Planner {
 public:
  Planner(const HostSystem& host, const StagedTrees& staged) : host_(host), staged_(staged) {
    plan_.working_directory = host.working_directory;
    const auto home = resolve_path(host.home);
    plan_.home = home && home->path != "/" ? home->path : host.home;
    if (home) keep_links(*home);
  }

  void grant(const std::string& given, Access access) {
    const auto flag = fmt::format("{} {}", flag_of(access), given);
    if (given.empty()) throw Failure(flag + "needs a path");
    const auto resolved = resolve_path(host_.absolute(given));
    if (!resolved) {
      const bool missing = resolved.error().code == ENOENT;
      throw Failure(fmt::format("{} {}{}", flag_of(access), resolved.error().message,
                                missing ? "; weir creates nothing in your folders, so make it first" : ""));
    }
    check_grant(flag, *resolved, access);
    keep_links(*resolved);
    const auto earlier = plan_.mounts.find(resolved->path);
    const auto mount = earlier == plan_.mounts.end() ? Mount() : earlier->second;
    if (mount.access != Access::read && access != Access::read && mount.access != access) {
      throw Failure(resolved->path + " is granted with both --write and --overlay; choose one");
    }
    add_mount(resolved->path, {std::max(mount.access, access), MountReason::granted});
  }

  void add_scratch_folders() {
    for (const auto* folder : kScratchFolders) plan_.mounts.emplace(folder, Mount{Access::scratch});
    if (!plan_.shows(plan_.home)) plan_.mounts.emplace(plan_.home, Mount{Access::scratch});
  }

  void show_working_directory() {
    const auto& folder = plan_.working_directory;
    const bool special = folder == "/" || folder == "/dev" || folder == "/run" || is_within(folder, "/proc");
    if (!special) show({folder}, MountReason::working_directory);
  }

  // git stops at the edge of an overlay when it looks for its repository.
  void merge_nested_overlays() {
    std::erase_if(plan_.mounts, [&](const auto& mount) {
      const auto* outer = plan_.mount_of(parent_of(mount.first));
      return mount.second.access == Access::overlay && outer != nullptr &&
             outer->second.access == Access::overlay;
    });
  }

  // A linked worktree or a submodule is of no use without its repository, which lies outside it. A
  // repository whose top the box does not see stays out: git would take the unseen files for deleted.
  void show_repository() {
    const auto repository = find_repository(host_, plan_.working_directory);
    if (!repository || !plan_.shows(join(repository->top, ".git"))) return;
    const auto& folder = repository->common_folder;
    const auto access = plan_.mount_of(join(repository->top, ".git"))->second.access;
    if (repository->points_back && access == Access::read) {
      show({folder}, MountReason::working_directory);
    } else if (repository->points_back && !plan_.lets_change(folder)) {
      plan_.mounts.emplace(folder, Mount{access, MountReason::working_directory});
    }
    repositories_.insert(folder);
  }

  void show_system_and_toolchains(const std::vector<std::string>& programs) {
    for (const auto& path : system_paths()) {
      if (const auto resolved = resolve_path(path)) show(*resolved, MountReason::system);
    }
    const auto from_top = from_top_of_project(host_);
    const auto toolchains = find_toolchains(from_top, programs);
    for (const auto& path : toolchains.paths) {
      const auto resolved = resolve_path(path);
      if (!resolved || is_within(plan_.home, resolved->path)) continue;
      if (leaves_workspace(host_, *resolved) || leaves_workspace(from_top, *resolved)) continue;
      show(*resolved, MountReason::toolchain);
    }
    for (const auto& path : toolchains.credentials) {
      // The file may be a symlink that leads out of the toolchain.
      const auto place = join(resolve_existing_part(parent_of(path)).path, name_of(path));
      const auto real = resolve_existing_part(path).path;
      if (!is_installed(place) && !is_installed(real)) continue;
      const auto status = is_installed(real) ? status_of(real) : std::nullopt;
      if (status && S_ISREG(status->st_mode)) {
        plan_.absent.insert(real);
      } else {
        hide(path);
      }
    }
  }

  void make_room_for_apt() {
    for (const auto* folder : kScratchFoldersForApt) {
      if (!plan_.shows(folder)) plan_.mounts.emplace(folder, Mount{Access::scratch});
    }
    for (const auto* path : kPathsForApt) {
      if (const auto resolved = resolve_path(path)) show(*resolved, MountReason::system);
    }
  }

  void hide(const std::string& given) {
    const auto resolved = resolve_to_guard(given);
    if (!resolved) return;  // a mount over a missing path would create it
    const auto& path = resolved->path;
    plan_.withheld.insert(path);
    std::erase_if(plan_.mounts, [&](const auto& mount) {
      if (!is_within(mount.first, path)) return false;
      if (mount.second.reason == MountReason::granted && mount.first != path) {
        throw Failure(fmt::format("{} is granted, but lies in {}, which is hidden", mount.first, path));
      }
      return mount.second.access != Access::scratch || plan_.shows(parent_of(path));
    });
    pin_way_to(*resolved);
    if (plan_.shows(path)) plan_.hidden.insert(path);
  }

  // A name that exists as written means that file. A box could make one to defeat the pattern, so "**" is
  // expanded all the same, and for the others the user is told.
  void hide_all_matches(const std::string& given) {
    hide(given);
    const auto staged = hide_staged_matches(host_, staged_, given, plan_);
    if (!is_glob(given)) return;
    const bool in_home = given.starts_with("~/");
    auto found = expand_glob(in_home ? plan_.home : plan_.working_directory, given.substr(in_home ? 2 : 0),
                             [&](const std::string& folder) { return shows_part_of(folder); });
    for (const auto& folder : found.unseen) refuse_if_closed(given, folder);
    if (const auto written = resolve_path(host_.absolute(given)); written && given.find("**") == npos) {
      std::erase_if(found.paths, [&](const std::string& path) { return !plan_.shows(path); });
      if (found.paths.empty()) return;
      return diagnostics::warn(fmt::format("a file is named {}, so that one is hidden and {} is not",
                                           printable(given), printable(*found.paths.begin())));
    }
    if (found.paths.empty() && staged == 0 && !status_of(host_.absolute(given)))
      diagnostics::warn(printable(given) + " matches no file that the box would see, so nothing is hidden");
    for (const auto& path : found.paths) hide(path);
  }

  void make_read_only(const std::string& given) {
    const auto resolved = resolve_to_guard(given);
    if (!resolved) return;
    pin_way_to(*resolved);
    if (plan_.lets_change(resolved->path)) plan_.mounts[resolved->path] = {Access::read, MountReason::guard};
  }

  void scan_and_guard_hooks() {
    for (const auto& [path, mount] : plan_.mounts) {
      if (mount.access == Access::write) plan_.before[path] = std::make_shared<Baseline>(path);
      // A stage must be on disk, with every stamp, before the box can put work into it.
      if (mount.access == Access::overlay) plan_.before[path] = std::make_shared<Baseline>(path, SIZE_MAX);
    }
    for (const auto& [top, baseline] : plan_.before) {
      const auto found = find_git_files(host_, top, baseline->tree());
      repositories_.insert(found.repositories.begin(), found.repositories.end());
      for (const auto& hook : found.hooks) {
        const auto real = resolve_existing_part(hook).path;
        plan_.run_by_host.emplace(real, "git hook");
        if (!plan_.mounts.contains(real)) make_read_only(hook);
      }
      for (const auto& file : found.configuration)
        plan_.run_by_host.emplace(resolve_existing_part(file).path, "git configuration");
    }
    if (plan_.before.empty()) return;
    const auto search_path = host_.variable("PATH");
    for (const auto folder : split(search_path, ':')) {
      if (folder.starts_with('/'))
        plan_.run_by_host.emplace(resolve_existing_part(std::string(folder)).path, "program on your PATH");
    }
  }

  // `git worktree prune`, which `git gc` runs too, deletes the record of a worktree that it cannot find.
  void guard_unseen_worktrees() {
    std::size_t count = 0;
    for (const auto& repository : repositories_) {
      for (const auto& [record, git_file] : linked_worktrees(repository)) {
        const auto real = resolve_path(git_file);
        if (!real || !plan_.shows(record)) continue;
        const bool genuine = is_worktree_of(record, git_file, *real);
        if (genuine) keep_links(*real);
        const auto is_seen = [&](const Symlink& link) { return plan_.shows(parent_of(link.path)); };
        if (plan_.shows(real->path) && (genuine || std::ranges::all_of(real->links, is_seen))) continue;
        if (++count > kMaxUnseenWorktrees)
          throw Failure(printable(repository) + " has too many worktrees to guard; remove some");
        if (!genuine || !is_boxs_own(real->path)) {
          make_read_only(record);
          continue;
        }
        plan_.unseen_worktrees.insert(real->path);
        // Not the whole record, in which `git gc` must lock the reflog.
        for (const auto* name : {"HEAD", "commondir", "gitdir", "index"}) make_read_only(join(record, name));
      }
    }
  }

  // A read-only mount does not stop connect(2).
  void hide_host_sockets() {
    const auto table = read_at(AT_FDCWD, "/proc/net/unix", kMaxSocketTableBytes);
    if (!table) throw Failure("cannot read /proc/net/unix, to learn which sockets to hide");
    for (const auto line : split(*table, '\n')) {
      const auto start = line.find(" /");
      if (start != std::string_view::npos) hide_socket(std::string(line.substr(start + 1)));
    }
    // The table lacks those bound by a relative path, or in another network namespace.
    const auto is_socket = [](const TreeNode& node) { return S_ISSOCK(node.stamp.mode); };
    for (const auto& [top, baseline] : plan_.before) {
      for (const auto& path : find_paths(baseline->tree(), is_socket)) hide_socket(join(top, path));
    }
  }

  FilePlan finish() {
    // Or the box could rename a parent, and put what it likes in the place of an inner grant.
    for (const auto& [path, mount] : plan_.mounts) pin_way_to({path});
    // Inside a folder of the host, a scratch folder needs one to be mounted on.
    std::erase_if(plan_.mounts, [&](const auto& mount) {
      if (mount.second.access != Access::scratch || !plan_.shows(parent_of(mount.first))) return false;
      const auto status = status_of(mount.first);
      return !status || !S_ISDIR(status->st_mode);
    });
    std::erase_if(plan_.before, [&](const auto& tree) { return !plan_.lets_change(tree.first); });
    check_ways_through_stages(staged_, plan_);
    return std::move(plan_);
  }

 private:
  bool shows_part_of(const std::string& folder) const {
    const auto inner = plan_.mounts.lower_bound(folder == "/" ? folder : folder + "/");
    return plan_.shows(folder) || (inner != plan_.mounts.end() && is_within(inner->first, folder));
  }

  // A box can write a record that names any path, to learn where the host's symlinks lead. So the path must
  // end at a .git file that points back, and take no detour by ".." or by a symlink that a box could make.
  bool is_worktree_of(const std::string& record, const std::string& git_file,
                      const ResolvedPath& real) const {
    auto way = is_within(git_file, record) ? relative_to(git_file, record) : git_file;
    while (way.starts_with("../")) way.erase(0, 3);
    const auto is_seen = [&](const Symlink& link) { return plan_.shows(parent_of(link.path)); };
    if (way.find("/../") != npos || std::ranges::any_of(real.links, is_seen)) return false;
    const auto status = status_of(real.path);
    if (!status || !S_ISREG(status->st_mode) || name_of(real.path) != ".git") return false;
    const auto repository = find_repository(host_, parent_of(real.path));
    return repository && repository->top == parent_of(real.path) && repository->git_folder == record;
  }

  // Whether weir can put a file of its own there.
  bool is_boxs_own(const std::string& path) const {
    const auto holds_it = [&](const std::string& hidden) { return is_within(path, hidden); };
    return !plan_.shows(path) && !is_within(path, "/proc") && std::ranges::none_of(plan_.hidden, holds_it);
  }

  bool is_installed(const std::string& path) const {
    const auto* mount = plan_.mount_of(path);
    return plan_.shows(path) &&
           (mount->second.reason == MountReason::toolchain || mount->second.reason == MountReason::system);
  }

  // One box could close a folder, so that weir finds nothing to guard in it, and the next open it again.
  void refuse_if_closed(const std::string& guarded, std::string closed) const {
    while (closed.size() > 1 && !status_of(closed)) closed = parent_of(closed);
    // In a user namespace of its own, a box can enter the user's folders whatever their mode.
    const bool can_open = host_.nested ? plan_.shows(closed) : plan_.lets_change(closed);
    if (can_open && is_users_own(closed)) {
      throw Failure(fmt::format("cannot guard {}, since {} cannot be entered; give that folder chmod u+rx",
                                printable(guarded), printable(closed)));
    }
  }

  Result<ResolvedPath> resolve_to_guard(const std::string& given) const {
    const auto path = host_.absolute(given);
    auto resolved = resolve_path(path);
    if (!resolved && resolved.error().code == EACCES)
      refuse_if_closed(path, resolve_existing_part(path).path);
    return resolved;
  }

  void check_grant(const std::string& flag, const ResolvedPath& resolved, Access access) const {
    const auto mode = status_of(resolved.path).value().st_mode;
    const auto refuse_if = [&](bool wrong, const std::string& why) {
      if (wrong) throw Failure(flag + ": " + why);
    };
    refuse_if(leaves_workspace(host_, resolved), "a symlink leads out of the working directory, to " +
                                                     resolved.path + "; name that path if you mean it");
    refuse_if(
        is_within(resolved.path, "/proc") || resolved.path == "/dev" || is_within(resolved.path, "/dev/pts"),
        "the box has its own");
    refuse_if(is_within(resolved.path, "/sys") && access != Access::read, "/sys can only be read");
    refuse_if(S_ISSOCK(mode), "a socket of the host would be a way round the gate; see --host-port");
    refuse_if(access == Access::overlay && !S_ISDIR(mode),
              "an overlay needs a folder; name the one it is in");
  }

  // "/" and /etc are shown entry by entry, so that the box can have files of its own beside those.
  void add_mount(const std::string& path, Mount mount) {
    if (path != "/" && (path != "/etc" || mount.access != Access::read)) {
      plan_.mounts[path] = mount;
      return;
    }
    for (const auto& entry : entries_at(AT_FDCWD, path).value_or(std::vector<FolderEntry>())) {
      const auto inner = join(path, entry.name);
      if (std::find(kOwnTopFolders.begin(), kOwnTopFolders.end(), inner) != kOwnTopFolders.end()) continue;
      if (const auto target = link_target(AT_FDCWD, inner)) {
        plan_.links.push_back({inner, *target});
      } else if (!plan_.mounts.contains(inner)) {
        add_mount(inner, mount);
      }
    }
  }

  // Read-only, unless it is there already.
  void show(const ResolvedPath& resolved, MountReason reason) {
    keep_links(resolved);
    if (!plan_.shows(resolved.path) && !plan_.mounts.contains(resolved.path))
      add_mount(resolved.path, {Access::read, reason});
  }

  void keep_links(const ResolvedPath& resolved) {
    for (const auto& link : resolved.links) {
      const auto same = [&](const Symlink& kept) { return kept.path == link.path; };
      if (std::none_of(plan_.links.begin(), plan_.links.end(), same)) plan_.links.push_back(link);
    }
  }

  void pin_way_to(const ResolvedPath& resolved) {
    const auto pin_from = [&](std::string path) {
      for (; path != "/"; path = parent_of(path)) {
        if (plan_.lets_change(parent_of(path))) plan_.pinned.insert(path);
      }
    };
    pin_from(parent_of(resolved.path));
    for (const auto& link : resolved.links) pin_from(link.path);
  }

  void hide_socket(const std::string& path) {
    const auto resolved = resolve_path(path);
    const auto status = resolved && plan_.shows(resolved->path) ? status_of(resolved->path) : std::nullopt;
    if (status && S_ISSOCK(status->st_mode)) plan_.hidden.insert(resolved->path);
  }

  const HostSystem& host_;
  const StagedTrees& staged_;
  FilePlan plan_;
  std::set<std::string> repositories_;  // their common folders
};

}  // namespace

std::string_view flag_of(Access access) {
  if (access == Access::read) return "--read";
  return access == Access::write ? "--write" : "--overlay";
}

const std::pair<const std::string, Mount>* FilePlan::mount_of(const std::string& path) const {
  for (auto at = path; at.size() > 1; at = parent_of(at)) {
    if (hidden.contains(at)) return nullptr;
    if (const auto found = mounts.find(at); found != mounts.end()) return &*found;
  }
  return nullptr;
}

bool FilePlan::shows(const std::string& path) const {
  const auto* mount = mount_of(path);
  return mount != nullptr && mount->second.access != Access::scratch;
}

bool FilePlan::lets_change(const std::string& path) const {
  return shows(path) && mount_of(path)->second.access != Access::read;
}

bool FilePlan::is_in_lasting_home(const std::string& path) const {
  const auto* mount = mount_of(path);
  return !lasting_home.empty() && mount != nullptr && mount->first == home;
}

bool FilePlan::is_throwaway(const std::string& path) const {
  const auto* mount = mount_of(path);
  return mount != nullptr && mount->second.access == Access::scratch && !is_in_lasting_home(path);
}

bool FilePlan::withholds(const std::string& path) const {
  return withheld.contains(resolve_existing_part(path).path);
}

bool FilePlan::is_inside_written_folder(const std::string& path) const {
  return std::any_of(before.begin(), before.end(), [&](const auto& outer) {
    return outer.first != path && is_within(path, outer.first) &&
           mounts.at(outer.first).access == Access::write;
  });
}

bool FilePlan::lets_replace(const std::string& path) const {
  const auto resolved = resolve_existing_part(path);
  const auto in_writable_folder = [&](const Symlink& link) { return lets_change(parent_of(link.path)); };
  return lets_change(resolved.path) || lets_change(parent_of(resolved.path)) ||
         std::any_of(resolved.links.begin(), resolved.links.end(), in_writable_folder);
}

bool can_place(const FilePlan& plan, const std::string& path) {
  const auto holds_it = [&](const std::string& folder) { return is_within(path, folder); };
  return !plan.shows(path) && std::ranges::none_of(plan.links, holds_it, &Symlink::path) &&
         std::ranges::none_of(plan.hidden, holds_it);
}

bool leaves_workspace(const HostSystem& host, const ResolvedPath& resolved) {
  const auto& workspace = host.working_directory;
  const auto in_workspace = [&](const Symlink& link) { return is_within(link.path, workspace); };
  return !is_within(resolved.path, workspace) &&
         std::any_of(resolved.links.begin(), resolved.links.end(), in_workspace) &&
         !is_within(resolve_existing_part(host.home).path, workspace);
}

void check_out_of_reach(const FilePlan& plan, const policy::NamedFile& file) {
  if (plan.lets_replace(file.path)) {
    throw Failure(
        file.path +
        " may have been changed by the box; keep the policy outside the folders that the box may write");
  }
  if (file.secret && plan.shows(resolve_existing_part(file.path).path)) {
    throw Failure(file.path +
                  " holds a secret, and the box can read it; keep it outside the folders that the box sees");
  }
}

FilePlan plan_files(const HostSystem& host, const policy::FileSettings& grants,
                    const std::vector<policy::NamedFile>& guarded,
                    const std::vector<policy::PresetUse>& presets, const StagedTrees& staged) {
  Planner planner(host, staged);
  for (const auto& path : grants.read) planner.grant(path, Access::read);
  for (const auto& path : grants.write) planner.grant(path, Access::write);
  for (const auto& path : grants.overlay) planner.grant(path, Access::overlay);
  planner.add_scratch_folders();
  planner.merge_nested_overlays();
  planner.show_working_directory();
  planner.show_repository();
  planner.show_system_and_toolchains(grants.programs);
  if (std::ranges::count(presets, "apt", &policy::PresetUse::name) > 0) planner.make_room_for_apt();

  planner.scan_and_guard_hooks();
  for (const auto& file : guarded) {
    if (file.secret) {
      planner.hide(file.path);
    } else {
      planner.make_read_only(file.path);
    }
  }
  for (const auto& path : grants.guard) planner.make_read_only(path);
  for (const auto& path : grants.hide) planner.hide_all_matches(path);
  planner.guard_unseen_worktrees();
  if (host.landlock_abi < sandbox::kLandlockAbiWithUnixSockets) planner.hide_host_sockets();
  return planner.finish();
}

}  // namespace weir::launcher
