#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/files/system_paths.hpp"
#include "launcher/files/tree.hpp"

// What weir knows of git. It never runs git: a box may have written the repository's configuration.
namespace weir::launcher {

// The last value of a key in a section without a subsection. Includes are not followed.
std::optional<std::string> git_setting(std::string_view configuration, std::string_view section,
                                       std::string_view key);

// The .git folder that a linked worktree belongs to, provided that it lists this worktree.
std::optional<std::string> repository_of_worktree(const std::string& folder);

// The hook folders of the repositories in a tree, those named by core.hooksPath too.
std::vector<std::string> hook_folders(const std::string& top, const Tree& tree);

// A ~/.gitconfig with the user's name and address alone, so that commits work.
std::optional<PlacedFile> git_identity(const Host& host);

}  // namespace weir::launcher
