#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/result.hpp"

namespace weir {

// Runs a program of the host, found on PATH, with no shell and with `input` on its stdin. What it
// prints is dropped. It is an error if it fails, and it is killed if it takes longer than `patience`.
Result<> run_program(const std::vector<std::string>& words, std::string_view input, Duration patience);

// For execve(2). The pointers live as long as `words`.
std::vector<char*> c_strings(const std::vector<std::string>& words);

}  // namespace weir
