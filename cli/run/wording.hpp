#pragma once

#include <cstddef>
#include <string>

#include "base/text.hpp"
#include "launcher/files/path.hpp"

namespace weir::cli {

// "1 file", "2 files".
inline std::string counted(std::size_t count, const std::string& noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

// Printable, and relative if it lies below the working directory.
inline std::string shown_path(const std::string& path, const std::string& working_directory) {
  const bool below = working_directory != "/" && path != working_directory && launcher::is_within(path, working_directory);
  return printable(below ? launcher::relative_to(path, working_directory) : path);
}

}  // namespace weir::cli
