#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace weir {

// "SRV". A type without a name here is "TYPE99" (RFC 3597 section 5).
std::string dns_type_name(std::uint16_t type);

// Reads either form, in any case.
std::optional<std::uint16_t> parse_dns_type(std::string_view name);

}  // namespace weir
