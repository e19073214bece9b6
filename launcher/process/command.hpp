#pragma once

#include <string>
#include <vector>

#include "launcher/process/blueprint.hpp"
#include "launcher/process/channel.hpp"

namespace weir::launcher {

constexpr int kExitLimit = 124;
constexpr int kExitFailed = 125;
constexpr int kExitNotExecutable = 126;
constexpr int kExitNotFound = 127;

// For good: no program that is executed later gains any back.
void drop_privileges();

// In a child of the box's first process: confines itself, waits for the supervisor's word and
// executes the command.
[[noreturn]] void become_command(const Blueprint& blueprint, const std::vector<std::string>& environment,
                                 const Channel& supervisor);

}  // namespace weir::launcher
