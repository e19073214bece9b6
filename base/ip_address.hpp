#pragma once

#include <sys/socket.h>

#include <array>
#include <compare>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace weir {

// An IPv4 or IPv6 address. An IPv4-mapped IPv6 address is that IPv4 address: there is one value
// for both spellings, so that no check can tell them apart.
class IpAddress {
 public:
  using Bytes = std::array<std::uint8_t, 16>;

  IpAddress() = default;  // ::
  explicit IpAddress(const Bytes& bytes) : bytes_(bytes) {}
  // Four decimal parts without leading zeros, or IPv6 without brackets or zone.
  static std::optional<IpAddress> parse(std::string_view text);
  // 4 or 16 bytes in network order.
  static std::optional<IpAddress> from_wire(std::string_view bytes);

  bool is_v4() const;
  bool is_loopback() const;
  bool is_unspecified() const;
  // Always 16: IPv4 is held as ::ffff:a.b.c.d.
  const Bytes& bytes() const { return bytes_; }
  // 4 bytes for IPv4, else 16.
  std::string_view wire() const;
  std::string to_string() const;

  auto operator<=>(const IpAddress&) const = default;

 private:
  Bytes bytes_{};
};

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
};

struct Endpoint {
  IpAddress address;
  std::uint16_t port = 0;

  // "10.0.0.1:53" or "[::1]:53". With a default port, the address may stand alone.
  static Result<Endpoint> parse(std::string_view text, std::optional<std::uint16_t> default_port = {});
  static std::optional<Endpoint> from_socket_address(const sockaddr* address);

  SocketAddress to_socket_address() const;
  std::string to_string() const;

  auto operator<=>(const Endpoint&) const = default;
};

}  // namespace weir

template <>
struct std::hash<weir::IpAddress> {
  std::size_t operator()(const weir::IpAddress& address) const {
    return std::hash<std::string_view>()(address.wire());
  }
};
