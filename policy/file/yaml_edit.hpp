#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace weir::policy::yaml {

// `bytes`, a file as it was saved, with `items` at the end of the list under the keys of `path`, which
// are added where they are missing. `items` is a block list without indentation, and may have comments.
//
// Comments, layout and line ends stay as they are, since yaml-cpp, which would lose them, writes nothing.
// UTF-16 becomes UTF-8. The result is parsed, and is an error unless it differs by just those items.
// Throws a Failure if `bytes` or `items` is not YAML.
Result<std::string> append_items(std::string_view bytes, std::string_view file_name,
                                 std::span<const std::string> path, std::string_view items);

}  // namespace weir::policy::yaml
