#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "audit/reader/sources.hpp"
#include "audit/signature.hpp"
#include "base/result.hpp"

namespace weir::audit {

constexpr std::size_t kMaxVerifyNotes = 20;

struct Verification {
  enum class Status { intact, unfinished, altered };

  Status status = Status::intact;
  // Unless intact: "FILE:LINE: ...", for the first line that is bad.
  std::string problem;
  // What is no fault of the chain, but a reader should know: crashes, gaps, files rotated away.
  std::vector<std::string> notes;

  std::uint64_t records = 0;
  std::uint64_t runs = 0;
  std::uint64_t signatures = 0;  // checked, if there was a key
  std::string last_digest;       // of the last record read
};

// Follows each hash chain through the sources, in whatever order they were named. With a key, every
// run must be signed by it, up to and including the record that closes the log.
Result<Verification> verify(std::vector<Source> sources, const std::optional<CheckpointKey>& key,
                            const std::function<void(std::uint64_t, std::uint64_t)>& on_progress = {});

}  // namespace weir::audit
