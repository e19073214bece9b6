#pragma once

#include <fcntl.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/files/tree.hpp"

// Reads a folder and all below it, on several threads if it is large. It follows no symlink.
namespace weir::launcher {

struct TreeNode {
  std::string name;
  // Without a stamp, only the type in `mode` is known. The mode is 0 if not even that is.
  Stamp stamp;
  bool is_stamped = false;
  bool is_unseen = false;  // as for Tree::unseen
  std::uint64_t disk_bytes = 0;
  // Of a folder. It has a `listed_ns`, its change time, if any change to its names will move that time.
  std::uint64_t device = 0, listed_ns = 0;
  std::vector<TreeNode> children;  // by name

  const TreeNode* child(std::string_view wanted, std::size_t likely_index = 0) const;
  bool is_same_folder(const TreeNode& other) const;
};

struct WalkOptions {
  int from = AT_FDCWD;
  std::function<bool(const std::string&)> skips;  // by relative path
  std::size_t max_entries = kMaxTreeEntries;
  // Past this many entries, files get no stamp.
  std::size_t max_stamps = SIZE_MAX;
  // Whatever changes from now on gets at least this change time. 0 if that is not certain.
  std::uint64_t now_ns = 0;
  // A folder whose `listed_ns` has not moved since this walk is not listed again.
  const TreeNode* earlier = nullptr;
};

std::uint64_t nanoseconds_of(const timespec& time);

// `top` may be a file.
TreeNode walk_tree(const std::string& top, const WalkOptions& options = {});

// Without the entries that have the same stamp in `other`.
Tree flatten(const TreeNode& top, const TreeNode* other = nullptr);

// Relative paths.
std::vector<std::string> find_paths(const TreeNode& top, bool (*wanted)(const TreeNode&));

}  // namespace weir::launcher
