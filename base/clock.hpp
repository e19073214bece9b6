#pragma once

#include <chrono>

namespace weir {

// Deadlines and lifetimes use the steady clock, so that setting the date moves none of them.
using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using Duration = std::chrono::milliseconds;

// Dates in records and tokens.
using WallClock = std::chrono::system_clock;
using WallTime = WallClock::time_point;

}  // namespace weir
