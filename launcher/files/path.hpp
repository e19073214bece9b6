#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace weir::launcher {

// Whether `path` is `folder` or lies below it, by whole components: /data/app-secrets is not in /data/app.
bool is_within(std::string_view path, std::string_view folder);
// `path` without `folder`, which it must be within.
std::string relative_to(std::string_view path, std::string_view folder);
// The parent of "/a" is "/"; of "a", "".
std::string parent_of(std::string_view path);
std::string_view name_of(std::string_view path);
// An absolute `rest` stands alone.
std::string join(std::string_view folder, std::string_view rest);

// Whether it exists and belongs to the user, whose box could then change its mode.
bool is_users_own(const std::string& path);

struct Symlink {
  std::string path;
  std::string target;
};

struct ResolvedPath {
  std::string path;            // absolute, with no symlink, "." or ".."
  std::vector<Symlink> links;  // those met on the way
};

// An absolute path that exists.
Result<ResolvedPath> resolve_path(const std::string& path);
// For one that may not: the part that exists is resolved, and the rest is taken as written.
ResolvedPath resolve_existing_part(const std::string& path);

}  // namespace weir::launcher
