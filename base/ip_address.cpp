#include "base/ip_address.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "base/text.hpp"

namespace weir {
namespace {

constexpr std::array<std::uint8_t, 12> kMappedPrefix = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  std::array<char, INET6_ADDRSTRLEN> terminated{};
  if (text.size() >= terminated.size() || text.find('\0') != std::string_view::npos) return std::nullopt;
  text.copy(terminated.data(), text.size());
  if (in_addr v4{}; ::inet_pton(AF_INET, terminated.data(), &v4) == 1) return from_wire(bytes_of(v4));
  if (in6_addr v6{}; ::inet_pton(AF_INET6, terminated.data(), &v6) == 1) return from_wire(bytes_of(v6));
  return std::nullopt;
}

std::optional<IpAddress> IpAddress::from_wire(std::string_view bytes) {
  if (bytes.size() != 4 && bytes.size() != 16) return std::nullopt;
  Bytes all{};
  std::copy(kMappedPrefix.begin(), kMappedPrefix.end(), all.begin());
  std::memcpy(all.data() + all.size() - bytes.size(), bytes.data(), bytes.size());
  return IpAddress(all);
}

bool IpAddress::is_v4() const {
  return std::equal(kMappedPrefix.begin(), kMappedPrefix.end(), bytes_.begin());
}

bool IpAddress::is_loopback() const {
  static constexpr Bytes kLoopback = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};
  return is_v4() ? bytes_[12] == 127 : bytes_ == kLoopback;
}

bool IpAddress::is_unspecified() const {
  return wire().find_first_not_of('\0') == std::string_view::npos;
}

std::string_view IpAddress::wire() const {
  return bytes_of(bytes_).substr(is_v4() ? kMappedPrefix.size() : 0);
}

std::string IpAddress::to_string() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (!is_v4()) return ::inet_ntop(AF_INET6, bytes_.data(), text.data(), text.size());
  // inet_ntop goes through sprintf, which would cost more than the rest of a record.
  char* end = text.data();
  for (const unsigned char part : wire()) {
    end = std::to_chars(end, end + 3, part).ptr;
    *end++ = '.';
  }
  return {text.data(), end - 1};
}

Result<Endpoint> Endpoint::parse(std::string_view text, std::optional<std::uint16_t> default_port) {
  const auto address_in = [](std::string_view host, bool needs_brackets) -> std::optional<IpAddress> {
    const bool bracketed = host.starts_with('[') && host.ends_with(']');
    const bool v6 = host.find(':') != std::string_view::npos;
    if (bracketed ? !v6 : v6 && needs_brackets) return std::nullopt;
    return IpAddress::parse(bracketed ? host.substr(1, host.size() - 2) : host);
  };
  if (const auto alone = address_in(text, false); alone && default_port)
    return Endpoint{*alone, *default_port};
  if (const auto colon = text.rfind(':'); colon != std::string_view::npos) {
    const auto address = address_in(text.substr(0, colon), true);
    const auto port = parse_decimal(text.substr(colon + 1));
    if (address && port && *port <= 65535) return Endpoint{*address, static_cast<std::uint16_t>(*port)};
  }
  return Error{fmt::format("\"{}\" is not an address and port; write it as 127.0.0.1:{} or [::1]:{}",
                           printable(text), default_port.value_or(3128), default_port.value_or(3128))};
}

std::optional<Endpoint> Endpoint::from_socket_address(const sockaddr* address) {
  if (address->sa_family == AF_INET) {
    const auto* v4 = reinterpret_cast<const sockaddr_in*>(address);
    return Endpoint{*IpAddress::from_wire(bytes_of(v4->sin_addr)), ntohs(v4->sin_port)};
  }
  if (address->sa_family == AF_INET6) {
    const auto* v6 = reinterpret_cast<const sockaddr_in6*>(address);
    return Endpoint{*IpAddress::from_wire(bytes_of(v6->sin6_addr)), ntohs(v6->sin6_port)};
  }
  return std::nullopt;
}

SocketAddress Endpoint::to_socket_address() const {
  SocketAddress result;
  const auto wire = address.wire();
  if (address.is_v4()) {
    sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(port)};
    std::memcpy(&v4.sin_addr, wire.data(), sizeof v4.sin_addr);
    std::memcpy(&result.storage, &v4, result.size = sizeof v4);
  } else {
    sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = htons(port)};
    std::memcpy(&v6.sin6_addr, wire.data(), sizeof v6.sin6_addr);
    std::memcpy(&result.storage, &v6, result.size = sizeof v6);
  }
  return result;
}

std::string Endpoint::to_string() const {
  const auto host = address.to_string();
  return (address.is_v4() ? host : "[" + host + "]") + ":" + std::to_string(port);
}

}  // namespace weir
