#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/ip_address.hpp"
#include "dns/wire/message.hpp"

// A client's query, and the reply to it.
namespace weir::dns {

struct Query {
  std::uint16_t id = 0;
  std::uint16_t flags = 0;
  // As sent, case and all. Empty if the question could not be read.
  std::string wire_name;
  std::uint16_t type = 0;
  std::uint16_t query_class = 0;
  // Set if the query had an OPT record (RFC 6891).
  std::optional<std::uint16_t> edns_size;
  bool dnssec_ok = false;

  // Unless no_error, the query cannot be answered, and this is the code of its reply.
  Rcode fault = Rcode::no_error;
  std::string_view fault_text;

  // None for what must get no reply: a response, or less than a header.
  static std::optional<Query> parse(std::string_view message);

  std::size_t max_udp_reply() const;
};

// RFC 8914.
enum class ExtendedError : std::uint16_t {
  other = 0,
  blocked = 15,
  prohibited = 18,
  no_reachable_authority = 22,
  network_error = 23,
};

struct Reply {
  Rcode rcode = Rcode::no_error;
  std::uint32_t ttl = 0;
  // All are given as records of the query's own name and type.
  std::span<const IpAddress> addresses;
  std::span<const std::string> records;
  std::optional<ExtendedError> error;
  std::string_view error_text;
};

// Replaces `out`. Records that do not all fit in `max_bytes` are left out, and TC is set.
void write_reply(std::string& out, const Query& query, const Reply& reply, std::size_t max_bytes);

}  // namespace weir::dns
