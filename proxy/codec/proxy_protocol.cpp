#include "proxy/codec/proxy_protocol.hpp"

#include "base/byte_reader.hpp"
#include "base/text.hpp"
#include "proxy/limits.hpp"

namespace weir::proxy {
namespace {

constexpr std::string_view kTextSignature = "PROXY ";
constexpr std::string_view kBinarySignature{"\r\n\r\n\0\r\nQUIT\n", 12};
constexpr std::size_t kLongestTextHeader = 107;
constexpr std::uint8_t kLocal = 0x20;
constexpr std::uint8_t kProxied = 0x21;
constexpr std::uint8_t kTcp4 = 0x11;
constexpr std::uint8_t kTcp6 = 0x21;

std::optional<ProxyHeader> parse_text(std::string_view bytes) {
  const auto end = bytes.substr(0, kLongestTextHeader).find("\r\n");
  if (end == std::string_view::npos) {
    return bytes.size() < kLongestTextHeader ? std::nullopt : std::optional(ProxyHeader());
  }
  const auto words = split(bytes.substr(0, end), ' ');
  if (words[1] == "UNKNOWN") return ProxyHeader{end + 2, true};
  if (words.size() != 6 || (words[1] != "TCP4" && words[1] != "TCP6")) return ProxyHeader();
  const auto address = IpAddress::parse(words[2]);
  const auto port = parse_decimal(words[4]);
  if (!address || !port || *port > UINT16_MAX) return ProxyHeader();
  return ProxyHeader{end + 2, true, Endpoint{*address, static_cast<std::uint16_t>(*port)}};
}

std::optional<ProxyHeader> parse_binary(std::string_view bytes) {
  ByteReader reader(bytes.substr(kBinarySignature.size()));
  const auto command = reader.u8();
  const auto family = reader.u8();
  const auto length = reader.u16();
  if (!reader.ok()) return std::nullopt;
  if ((command != kLocal && command != kProxied) || length > limits::kProxyHeaderBytes) return ProxyHeader();
  ByteReader addresses(reader.bytes(length));
  if (!reader.ok()) return std::nullopt;

  const auto size = bytes.size() - reader.rest().size();
  if (command == kLocal || (family != kTcp4 && family != kTcp6)) return ProxyHeader{size, true};
  const auto source = addresses.bytes(family == kTcp4 ? 4 : 16);
  addresses.bytes(source.size());
  const auto port = addresses.u16();
  addresses.u16();
  if (!addresses.ok()) return ProxyHeader();
  return ProxyHeader{size, true, Endpoint{*IpAddress::from_wire(source), port}};
}

}  // namespace

std::optional<ProxyHeader> parse_proxy_header(std::string_view bytes) {
  if (bytes.starts_with(kTextSignature)) return parse_text(bytes);
  if (bytes.starts_with(kBinarySignature)) return parse_binary(bytes);
  if (kTextSignature.starts_with(bytes) || kBinarySignature.starts_with(bytes)) return std::nullopt;
  return ProxyHeader();
}

}  // namespace weir::proxy
