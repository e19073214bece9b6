#include "launcher/files/tree.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/kernel.hpp"
#include "launcher/files/path.hpp"
#include "launcher/files/walk.hpp"

namespace weir::launcher {
namespace {

bool was_seen(const Tree& tree, const std::string& path) {
  return std::none_of(tree.unseen.begin(), tree.unseen.end(),
                      [&](const std::string& folder) { return is_within(path, folder); });
}

}  // namespace

Stamp Stamp::of(const struct stat& status) {
  if (S_ISDIR(status.st_mode)) return {status.st_mode, status.st_ino};
  return {status.st_mode, status.st_ino, static_cast<std::uint64_t>(status.st_size),
          nanoseconds_of(status.st_ctim)};
}

Tree scan_tree(const std::string& top, std::size_t max_entries) {
  return flatten(walk_tree(top, {.max_entries = max_entries}));
}

Tree scan_tree(int folder, const std::function<bool(const std::string&)>& skips) {
  return flatten(walk_tree("", {.from = folder, .skips = skips}));
}

// A box can nest folders deeper than a program can hold open, so each is moved to the top first.
void remove_tree(const std::string& path) {
  const auto top =
      must_open(open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY | O_NOFOLLOW), "cannot open " + path);
  std::vector<std::string> waiting = {""};
  for (std::uint64_t moved = 0; !waiting.empty();) {
    const auto name = std::move(waiting.back());
    waiting.pop_back();
    const auto folder =
        must_open(open_beneath(top.get(), name, O_PATH | O_DIRECTORY), "cannot remove " + path);
    for (const auto& entry : entries_at(folder.get(), "", SIZE_MAX).value_or(std::vector<FolderEntry>())) {
      if (::unlinkat(folder.get(), entry.name.c_str(), 0) == 0) continue;
      if (errno != EISDIR) must(-1, "cannot remove " + path);
      must(::fchmodat(folder.get(), entry.name.c_str(), S_IRWXU, 0), "cannot remove " + path);
      waiting.push_back(name.empty() ? entry.name : fmt::format("removing-{}-{}", ::getpid(), ++moved));
      must(::renameat(folder.get(), entry.name.c_str(), top.get(), waiting.back().c_str()),
           "cannot remove " + path);
    }
    if (!name.empty()) must(::unlinkat(top.get(), name.c_str(), AT_REMOVEDIR), "cannot remove " + path);
  }
  must(::rmdir(path.c_str()), "cannot remove " + path);
}

std::string_view to_string(FileChange::Kind kind) {
  constexpr std::array<std::string_view, 3> kNames = {"created", "modified", "deleted"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::vector<FileChange> changes_between(const Tree& before, const Tree& after, const std::string& top) {
  using enum FileChange::Kind;
  std::vector<FileChange> changes;
  for (const auto& [path, stamp] : after.entries) {
    if (S_ISDIR(stamp.mode)) continue;
    const auto old = before.entries.find(path);
    if (old == before.entries.end()) {
      if (was_seen(before, path)) changes.push_back({join(top, path), created, stamp.mode});
    } else if (old->second != stamp) {
      changes.push_back({join(top, path), modified, stamp.mode});
    }
  }
  for (const auto& [path, stamp] : before.entries) {
    if (S_ISDIR(stamp.mode)) continue;
    const auto now = after.entries.find(path);
    if (now == after.entries.end() ? was_seen(after, path) : S_ISDIR(now->second.mode)) {
      changes.push_back({join(top, path), deleted, stamp.mode});
    }
  }
  return changes;
}

}  // namespace weir::launcher
