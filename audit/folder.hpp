#pragma once

#include <string>
#include <vector>

#include "base/result.hpp"

namespace weir::audit {

// The names in a folder, sorted, without those that begin with a dot.
Result<std::vector<std::string>> list_folder(const std::string& path);

}  // namespace weir::audit
