#include "audit/label.hpp"

#include <fmt/core.h>

#include "base/phrases.hpp"
#include "base/text.hpp"

namespace weir::audit {

Result<Label> Label::parse(std::string_view text) {
  constexpr std::string_view kKeyCharacters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._/-";
  const auto end = text.find_first_not_of(kKeyCharacters);
  if (end == 0 || end == npos || text[end] != '=') {
    return Error{fmt::format(
        R"(--label takes KEY=VALUE, with letters, digits and "._/-" in the key, as in team=web, not "{}")",
        excerpt(text))};
  }
  return Label{std::string(text.substr(0, end)), std::string(text.substr(end + 1))};
}

}  // namespace weir::audit
