#pragma once

#include <fmt/core.h>
#include <sys/stat.h>

#include <string>

namespace weir::dns {

// Differs once the file has been changed or replaced. Empty if there is none.
inline std::string file_version(const char* path) {
  struct stat file{};
  if (::stat(path, &file) != 0) return "";
  return fmt::format("{} {} {}.{}", file.st_ino, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
}

}  // namespace weir::dns
