#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace weir {

// RFC 4648 section 4.
std::string base64_encode(std::string_view bytes);
// Skips spaces and line ends, and does not insist on padding.
std::optional<std::string> base64_decode(std::string_view text);

// RFC 4648 section 5, without padding, as in a JSON Web Token.
std::string base64url_encode(std::string_view bytes);
// Takes only what base64url_encode writes, so that no value has two spellings.
std::optional<std::string> base64url_decode(std::string_view text);

}  // namespace weir
