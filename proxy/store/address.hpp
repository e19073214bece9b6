#pragma once

#include <string>
#include <string_view>

#include "policy/match/host.hpp"

namespace weir::proxy {

// redis://[USER@]HOST[:PORT][/DATABASE], or the same with rediss:// for TLS.
struct StoreAddress {
  policy::Host host;
  std::uint16_t port = 0;
  bool uses_tls = false;
  std::string user;
  std::uint64_t database = 0;

  // The error never quotes the URL, in which somebody may have put a password.
  static Result<StoreAddress> parse(std::string_view url);
  std::string to_string() const { return host.with_port(port); }
};

}  // namespace weir::proxy
