#pragma once

#include "bench/comparison.hpp"
#include "tests/lab/process.hpp"

namespace weir::bench {

// Seconds from the start of a command to its end, with both cores to itself. Throws if it fails.
double wall_seconds(const Effort& effort, const lab::Words& command, const std::string& folder);
// The file that holds what it wrote.
std::string output_of_last_command();

}  // namespace weir::bench
