#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "audit/runs.hpp"
#include "base/result.hpp"
#include "logtools/reader/rotation.hpp"

namespace weir::logtools {

// How far below a folder logs are looked for.
constexpr int kMaxFolderDepth = 3;

using RunIds = std::set<std::string, std::less<>>;

struct Source {
  std::string path;  // "-" is standard input
  // The runs by which it was named, unless it was named as a whole. A file given to --log may hold others.
  RunIds runs;
  bool is_file = false;  // as opposed to a pipe
  std::uint64_t size = 0;
  std::optional<FileId> id;  // with this, it is found even after a rotation
  // Its log has rotated files that were not named.
  bool is_part = false;

  std::string name() const { return path == "-" ? "stdin" : path; }
};

// Whether a file that is named stands for its whole log.
enum class NamedFiles : std::uint8_t { alone, with_rotated };

// Each name is "-", a file, a folder or a run; none is the last run. A folder stands for the *.jsonl and
// *.log files in it, and any other that begins with a record. A folder or a run includes
// rotated files. No file is given twice.
Result<std::vector<Source>> find_sources(const std::vector<std::string>& names,
                                         NamedFiles files = NamedFiles::alone);

Result<std::vector<Source>> sources_of(const audit::Run& run);

}  // namespace weir::logtools
