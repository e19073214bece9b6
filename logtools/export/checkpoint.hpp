#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "base/result.hpp"
#include "logtools/export/fields.hpp"

namespace weir::logtools {

// Runs that are remembered although their log is gone, or was a pipe.
constexpr std::size_t kMaxRunsWithoutLog = 1000;

// How far each run has been exported. It goes by `seq` and not by file and offset, so it holds however the
// files are renamed, compressed or copied. It keeps what `start` says of a run, which rotation may remove.
class ExportCheckpoint {
 public:
  static Result<ExportCheckpoint> parse(std::string_view text);
  std::string to_text() const;

  bool has(const Entry& entry) const;
  // How many records lie between the last one that was exported and this new one.
  std::uint64_t missing_before(const Entry& entry) const;
  const Resource& advance_to(const Entry& entry);
  void forget_old_runs();
  // Whether it has advanced since the last call.
  bool take_change() { return std::exchange(has_changed_, false); }

 private:
  struct Run {
    std::uint64_t seq = 0;
    std::string log;
    JsonObject start;
    Resource resource;
  };

  std::map<std::string, Run, std::less<>> runs_;
  bool has_changed_ = false;
};

}  // namespace weir::logtools
