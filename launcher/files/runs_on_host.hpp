#pragma once

#include <optional>
#include <string_view>

#include "launcher/files/tree.hpp"

namespace weir::launcher {

// What kind of file this is ("git hook"), if some program of the host will later run or obey it
// without being asked to.
std::optional<std::string_view> runs_on_host(const FileChange& change);

}  // namespace weir::launcher
