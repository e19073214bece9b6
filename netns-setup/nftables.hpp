#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/ip_address.hpp"
#include "base/result.hpp"
#include "netns-setup/netlink.hpp"

namespace weir::netns {

// One nftables rule: matches, then what to do. `Rule().protocol(IPPROTO_TCP).redirect_to(3129)`.
class Rule {
 public:
  Rule& protocol(std::uint8_t ip_protocol);
  Rule& to_port(std::uint16_t port);
  // The address's first `whole_bytes`; by default all of it.
  Rule& to_address(const IpAddress& address, std::size_t whole_bytes = 16);

  // To that port on the loopback address. The listener finds the destination in SO_ORIGINAL_DST.
  Rule& redirect_to(std::uint16_t port);
  Rule& log_to(std::uint16_t nflog_group);
  Rule& accept();
  // In the output hook the sender learns of it at once, as EPERM.
  Rule& drop();

  const Attributes& expressions() const { return expressions_; }

 private:
  Rule& add(std::string_view name, const Attributes& data);
  Rule& meta_equals(std::uint32_t key, std::string_view value);
  Rule& payload_equals(std::uint32_t header, std::uint32_t offset, std::string_view value);
  Rule& register_equals(std::string_view value);
  Rule& verdict(std::uint32_t code);

  Attributes expressions_;
};

// A table for both IP families, with chains on the output hook. It takes effect whole or not at all.
class Table {
 public:
  enum class Stage { translate, filter };  // in the order in which a packet meets them

  explicit Table(std::string name);

  // Rules that follow go into this chain.
  void begin_chain(std::string name, Stage stage);
  void add(const Rule& rule);
  // `netfilter` is a NETLINK_NETFILTER socket.
  Result<> commit(Netlink& netfilter);

 private:
  void request(std::uint16_t type, std::uint16_t flags, const Attributes& attributes);

  std::string name_;
  std::string chain_;
  Requests batch_;
};

}  // namespace weir::netns
