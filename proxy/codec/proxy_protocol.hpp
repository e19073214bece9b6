#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "base/ip_address.hpp"

namespace weir::proxy {

// The header with which a load balancer names its client: HAProxy's PROXY protocol, version 1 or 2.
struct ProxyHeader {
  std::size_t size = 0;
  bool valid = false;
  std::optional<Endpoint> source;  // none for the balancer's own connection, such as a health check
};

// Gives nothing while the header may yet turn out to be valid.
std::optional<ProxyHeader> parse_proxy_header(std::string_view bytes);

}  // namespace weir::proxy
