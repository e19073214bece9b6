#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/result.hpp"
#include "logtools/reader/entry.hpp"
#include "logtools/reader/sources.hpp"
#include "logtools/reader/verification.hpp"

namespace weir::logtools {

// Damaged lines beyond this many are counted, and not named one by one.
constexpr std::uint64_t kMaxDamageReports = 20;
// Of logs that overlap in time, those beyond this many are read in ReadMode::sparing.
constexpr std::size_t kMaxOpenLogs = 32;
// How often a followed file is looked at.
constexpr Duration kFollowInterval{100};

struct ReadOptions {
  // Waits for more at the end of each file. A source that was named as a run ends with that run.
  bool follow = false;
  // Called before each wait: the time to flush output.
  std::function<void()> on_wait;
  // Asked after each record and each wait. True ends the reading.
  std::function<bool()> is_over;
  // Called now and then with the bytes read and the bytes in all, which is 0 for a pipe.
  std::function<void(std::uint64_t, std::uint64_t)> on_progress;
  // Told of each damaged line as "FILE:LINE: ...". By default a warning on standard error.
  std::function<void(const std::string&)> on_damage;
  // Told of each problem with a chain, except that a log is live. By default a warning on standard error.
  std::function<void(const std::string&)> on_problem;
  VerifyOptions verify;
};

struct ReadTotals {
  std::uint64_t records = 0;
  std::uint64_t damaged = 0;
  Verification verification;  // of the whole logs, whichever runs were named
};

// Gives `visit` every record of the sources, merged by time, in memory that does not grow with them.
// Nothing reads a log without checking its chain, because this does both.
// A damaged line is reported and skipped. It is an error if there were such lines and no record.
//
//   const auto sources = find_sources(names).value();
//   read_records(sources, [&](const Entry& entry) { ... }).value();
Result<ReadTotals> read_records(const std::vector<Source>& sources,
                                const std::function<void(const Entry&)>& visit,
                                const ReadOptions& options = {});

// The same for the sake of the chains alone. It warns of nothing, and takes a file without any record.
Result<Verification> verify(const std::vector<Source>& sources, ReadOptions options = {});

}  // namespace weir::logtools
