#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/result.hpp"

// Sizes, durations and counts as people type them.
namespace weir {

// "512", "2GiB", "2 GB", "1.5g". kB, MB, GB and TB are powers of 1000; KiB and a bare K, of 1024.
Result<std::uint64_t> parse_size(std::string_view text);

// "90s", "1h30m", "1.5 hours", "250ms", "2d". A number other than 0 needs its unit.
Result<Duration> parse_duration(std::string_view text);

// "10000", "10,000", "10_000", "10k".
Result<std::uint64_t> parse_count(std::string_view text);

// "512 B", "1.5 MiB".
std::string format_size(std::uint64_t bytes);

// "250ms", "1h30m": parse_duration reads it back.
std::string format_duration(Duration duration);

}  // namespace weir
