#include "launcher/overlay/comparison.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/openat2.h>
#include <sys/xattr.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <set>

#include "base/kernel.hpp"
#include "launcher/overlay/file_copy.hpp"
#include "launcher/overlay/git_parts.hpp"

// The kernel's overlayfs documentation explains whiteouts and opaque folders.
namespace weir::launcher {
namespace {

constexpr const char* kOpaqueMark = "user.overlay.opaque";

std::vector<FolderEntry> sorted_entries(const Fd& folder, const std::string& path) {
  auto entries = entries_at(folder.get(), "", kMaxTreeEntries);
  if (!entries) throw Failure("cannot list " + path);
  std::ranges::sort(*entries, {}, &FolderEntry::name);
  return std::move(*entries);
}

// Walks the upper layer beside the user's folder.
class Comparison {
 public:
  explicit Comparison(const Stage& stage) : stage_(stage) {}

  // `host` is no descriptor where the host has no such folder.
  void compare_folder(const Fd& upper, const Fd& host, const std::string& path, bool opaque) {
    if (static_cast<std::size_t>(std::ranges::count(path, '/')) >= kMaxTreeDepth) {
      throw Failure(fmt::format("the changes are more than {} folders deep; they are in {}", kMaxTreeDepth,
                                stage_.upper()));
    }
    char mark = 0;
    opaque = opaque || (::fgetxattr(upper.get(), kOpaqueMark, &mark, 1) == 1 && mark == 'y');
    if (opaque && host) {
      for (const auto& entry : sorted_entries(host, path)) {
        if (!status_at(upper.get(), entry.name)) remove_if_known(host, join(path, entry.name));
      }
    }
    for (const auto& entry : sorted_entries(upper, path))
      compare(upper, host, join(path, entry.name), opaque);
  }

  std::vector<StagedChange> changes;

 private:
  using enum FileChange::Kind;

  void compare(const Fd& upper, const Fd& host, const std::string& path, bool opaque) {
    const std::string name(name_of(path));
    const auto staged = status_at(upper.get(), name);
    if (!staged) return;  // the box is still running
    if (S_ISCHR(staged->st_mode) && staged->st_rdev == 0) {
      remove_if_known(host, path);
      return;
    }
    const auto first = changes.size();
    const auto* then = before(path);
    auto current = status_at(host.get(), name);
    // An apply that was interrupted may have made way for it already.
    const bool has_way = !current && then != nullptr && S_ISDIR(then->mode) != S_ISDIR(staged->st_mode);
    const bool conflicts = !has_way && has_changed_on_host(path, current);
    if (current && S_ISDIR(current->st_mode) != S_ISDIR(staged->st_mode)) {
      remove(host, path, *current);
      current.reset();
    }
    const StagedChange change{.path = path,
                              .kind = current ? modified : created,
                              .mode = staged->st_mode,
                              .host_mode = current ? current->st_mode : 0,
                              .conflicts = conflicts,
                              .host_stamp = stamp_of_content(current),
                              .size = static_cast<std::uint64_t>(staged->st_size)};
    if (!S_ISDIR(staged->st_mode)) {
      if (!current || !is_same(host, path, *staged, *current)) changes.push_back(change);
      return;
    }
    const bool was_folder = then != nullptr && S_ISDIR(then->mode);
    if (!current || (was_folder && differ_in_sharing(then->mode, change.mode) &&
                     differ_in_sharing(change.host_mode, change.mode))) {
      changes.push_back(change);
    }
    const auto inside = changes.size();
    compare_folder(enter_staged_folder(upper.get(), name),
                   open_beneath(host.get(), name, O_PATH | O_DIRECTORY), path, opaque);
    // The host has removed a folder in which the box left nothing.
    if (!current && was_folder && changes.size() == inside) changes.resize(first);
  }

  // What the host has added since is not the box's to delete. False if something is to stay there.
  bool remove_if_known(const Fd& host, const std::string& path) {
    const auto current = status_at(host.get(), std::string(name_of(path)));
    return !current || (before(path) != nullptr && remove(host, path, *current));
  }

  bool remove(const Fd& host, const std::string& path, const struct stat& current) {
    bool whole = true;
    if (S_ISDIR(current.st_mode)) {
      const auto folder = open_beneath(host.get(), std::string(name_of(path)), O_PATH | O_DIRECTORY);
      for (const auto& entry : sorted_entries(folder, path))
        whole = remove_if_known(folder, join(path, entry.name)) && whole;
    }
    changes.push_back({.path = path,
                       .kind = deleted,
                       .host_mode = current.st_mode,
                       .conflicts = has_changed_on_host(path, current),
                       .host_stamp = stamp_of_content(current),
                       .holds_new_files = !whole});
    return whole;
  }

  const Stamp* before(const std::string& path) const {
    const auto found = stage_.before.entries.find(path);
    return found == stage_.before.entries.end() ? nullptr : &found->second;
  }

  bool has_changed_on_host(const std::string& path, const std::optional<struct stat>& current) const {
    const auto* then = before(path);
    if (then == nullptr || !current) return then != nullptr || current.has_value();
    if (S_ISDIR(then->mode))
      return !S_ISDIR(current->st_mode) || differ_in_sharing(then->mode, current->st_mode);
    if (Stamp::of(*current) == *then) return false;
    // Applying a change to one hard link moves the change time of the others.
    auto written = stamp_of_content(current);
    written.changed_ns = std::max(written.changed_ns, then->changed_ns);
    if (written != *then) return true;
    if (links_.empty()) {
      for (const auto& [name, stamp] : stage_.before.entries) ++links_[stamp.inode];
    }
    return links_.at(then->inode) == 1;
  }

  // The owner always keeps the use of a folder.
  static bool differ_in_sharing(std::uint64_t mode, std::uint64_t other) {
    return ((mode ^ other) & (S_IRWXG | S_IRWXO)) != 0;
  }

  bool is_same(const Fd& host, const std::string& path, const struct stat& staged,
               const struct stat& current) const {
    constexpr mode_t kCompared = S_IFMT | ACCESSPERMS;
    if ((staged.st_mode & kCompared) != (current.st_mode & kCompared) || staged.st_size != current.st_size)
      return false;
    const std::string name(name_of(path));
    if (S_ISLNK(staged.st_mode)) return staged_link_target(stage_, path) == link_target(host.get(), name);
    if (!S_ISREG(staged.st_mode)) return false;
    const auto file = open_beneath(host.get(), name, O_RDONLY | O_NONBLOCK);
    // One that nobody may read is known by the time that apply gave it.
    if (!file) return stamp_of_content(staged).changed_ns == stamp_of_content(current).changed_ns;
    return have_same_bytes(open_staged(stage_, path), file);
  }

  const Stage& stage_;
  mutable std::map<std::uint64_t, std::size_t> links_;  // by inode, before the run; counted when first needed
};

// The mark goes first: below it, a missing name would read as a deletion.
void prune_folder(const Fd& folder, const std::string& path, const std::set<std::string>& needed) {
  const auto step = "cannot take what was applied out of the stage";
  if (::fremovexattr(folder.get(), kOpaqueMark) != 0 && errno != ENODATA && errno != ENOTSUP) must(-1, step);
  for (const auto& entry : sorted_entries(folder, path)) {
    const auto inner = join(path, entry.name);
    const bool is_folder = S_ISDIR(status_at(folder.get(), entry.name).value().st_mode);
    if (is_folder) prune_folder(enter_staged_folder(folder.get(), entry.name), inner, needed);
    if (!needed.contains(inner))
      must(::unlinkat(folder.get(), entry.name.c_str(), is_folder ? AT_REMOVEDIR : 0), step);
  }
}

}  // namespace

Stamp stamp_of_content(const std::optional<struct stat>& status) {
  if (!status) return {};
  auto as_written = *status;
  as_written.st_ctim = status->st_mtim;
  if (S_ISDIR(status->st_mode)) as_written.st_mode |= S_IRWXU;
  return Stamp::of(as_written);
}

std::vector<StagedChange> staged_changes(const Stage& stage) {
  const auto host =
      must_open(open_at(AT_FDCWD, stage.target, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS),
                fmt::format("the changes are in {}, but cannot open {}", stage.upper(), stage.target));
  Comparison comparison(stage);
  comparison.compare_folder(enter_staged_folder(AT_FDCWD, stage.upper()), host, "", false);
  drop_housekeeping(stage, comparison.changes);
  return std::move(comparison.changes);
}

std::vector<StagedChange> without_implied_folders(const std::vector<StagedChange>& changes) {
  std::set<std::string> parents;
  for (const auto& change : changes) parents.insert(parent_of(change.path));
  std::vector<StagedChange> told;
  std::ranges::copy_if(changes, std::back_inserter(told), [&](const StagedChange& change) {
    return !change.is_folder() || change.kind == FileChange::Kind::modified || !parents.contains(change.path);
  });
  return told;
}

void prune_stage(const Stage& stage) {
  const auto upper = enter_staged_folder(AT_FDCWD, stage.upper());
  std::set<std::string> needed;
  for (const auto& change : staged_changes(stage)) {
    for (auto path = change.path; !path.empty() && needed.insert(path).second;) path = parent_of(path);
    if (change.mode != 0) continue;
    // A deletion that only an opaque folder implies gets a whiteout of its own.
    const auto folder = open_beneath(upper.get(), parent_of(change.path), O_PATH | O_DIRECTORY);
    if (folder && ::mknodat(folder.get(), std::string(name_of(change.path)).c_str(), S_IFCHR, 0) != 0 &&
        errno != EEXIST) {
      must(-1, "cannot keep the deletion of " + change.path + " staged");
    }
  }
  prune_folder(upper, "", needed);
}

}  // namespace weir::launcher
