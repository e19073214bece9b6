#pragma once

#include <span>
#include <string>
#include <string_view>

// Pieces of error messages.
namespace weir {

// Input as a message may quote it: printable, and cut short if it is long.
std::string excerpt(std::string_view text);

// What to say after an unknown word: `did you mean "allow"?`, or else `use one of: a, b, c`.
std::string suggest(std::string_view word, std::span<const std::string_view> known);

}  // namespace weir
