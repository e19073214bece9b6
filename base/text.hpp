#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

constexpr auto npos = std::string_view::npos;

constexpr char ascii_lower(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c + ('a' - 'A')) : c;
}
std::string ascii_lower(std::string_view text);

constexpr bool equals_ignoring_case(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (ascii_lower(a[i]) != ascii_lower(b[i])) return false;
  }
  return true;
}

// Without the spaces, tabs and line ends around it.
std::string_view trim(std::string_view text);

// The pieces between separators, empty ones too.
std::vector<std::string_view> split(std::string_view text, char separator);

// Decimal digits and nothing else.
std::optional<std::uint64_t> parse_decimal(std::string_view text);

std::string to_hex(std::string_view bytes);

// The first character of UTF-8 text. `length` is 0 where the bytes are not valid UTF-8.
struct CodePoint {
  char32_t value = 0;
  std::size_t length = 0;
};
CodePoint decode_utf8(std::string_view text);

// Controls, and the characters that take no room or change the direction of the text around them.
bool is_invisible(char32_t character);

// Text from a box, a file or the network, made safe for a terminal: invisible characters and
// invalid UTF-8 are written as escapes such as \x1b and \u{202e}.
std::string printable(std::string_view text);

}  // namespace weir
