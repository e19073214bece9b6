#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace weir::launcher {

// Texts that differ in more lines than this are shown as one replacement, which is still correct.
constexpr std::size_t kMaxEditDistance = 2000;

// The hunks of a unified diff, with three lines of context. Empty if the texts are the same.
std::string unified_hunks(std::string_view before, std::string_view after);

}  // namespace weir::launcher
