#include "base/dns_type.hpp"

#include <array>

#include "base/text.hpp"

namespace weir {
namespace {

struct NamedType {
  std::uint16_t type;
  std::string_view name;
};

constexpr auto kTypes = std::to_array<NamedType>({
    {1, "A"},     {28, "AAAA"}, {2, "NS"},     {5, "CNAME"},  {6, "SOA"},   {10, "NULL"},  {12, "PTR"},
    {15, "MX"},   {16, "TXT"},  {33, "SRV"},   {35, "NAPTR"}, {43, "DS"},   {44, "SSHFP"}, {48, "DNSKEY"},
    {52, "TLSA"}, {64, "SVCB"}, {65, "HTTPS"}, {252, "AXFR"}, {255, "ANY"}, {256, "URI"},  {257, "CAA"},
});

}  // namespace

std::string dns_type_name(std::uint16_t type) {
  for (const auto& known : kTypes) {
    if (known.type == type) return std::string(known.name);
  }
  return "TYPE" + std::to_string(type);
}

std::optional<std::uint16_t> parse_dns_type(std::string_view name) {
  for (const auto& known : kTypes) {
    if (equals_ignoring_case(known.name, name)) return known.type;
  }
  const auto number =
      equals_ignoring_case(name.substr(0, 4), "TYPE") ? parse_decimal(name.substr(4)) : std::nullopt;
  if (!number || *number > 65535) return std::nullopt;
  return static_cast<std::uint16_t>(*number);
}

}  // namespace weir
