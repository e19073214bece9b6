#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace weir::proxy {

std::string base64_encode(std::string_view bytes);
// Skips spaces and line ends, and does not insist on padding.
std::optional<std::string> base64_decode(std::string_view text);

}  // namespace weir::proxy
