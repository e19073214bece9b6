#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "logtools/reader/entry.hpp"

namespace weir::app {

// A batch goes when it has reached this size, or the collector's number of records.
constexpr std::size_t kExportBatchBytes = 512 * 1024;
// How long a failing collector is tried, unless a log is followed. Then it counts from SIGTERM.
constexpr Duration kExportRetryTime{30'000};

struct ExportOptions {
  enum class Format : std::uint8_t { ocsf, otlp };

  Format format = Format::otlp;
  std::vector<std::string> names;
  std::optional<std::string> to;  // "-" prints, whatever the variables say
  std::optional<std::string> checkpoint;
  bool follow = false;
  std::function<bool(const logtools::Entry&)> passes;
  std::function<void(std::string_view)> print;
};

// `weir log export`. False if records were lost or rejected. Throws a Failure.
bool export_log(const ExportOptions& options);

}  // namespace weir::app
