#pragma once

#include <gtest/gtest.h>

#include "tests/lab/dns_server.hpp"
#include "tests/lab/gateway.hpp"
#include "tests/lab/origin.hpp"

namespace weir::lab {

// Each has an HttpOrigin on port 80 and an echo on port 7000.
inline const Place kSite{"site.example", "203.0.113.10"};
inline const Place kOther{"other.example", "203.0.113.66"};

constexpr std::string_view kAllowBoth = R"(allow: ["site.example:80,7000", "other.example:80,7000"])";
constexpr std::string_view kAllowSite = R"(allow: ["site.example:80,7000"])";

class SharedGate : public testing::Test {
 protected:
  SharedGate();

  // Starts the gate with a control socket and a state folder, in place of the one before.
  void start(std::string_view policy_text, const Words& flags = {}, const Launch& launch = {});
  Serve& gate() { return gate_.value(); }
  Records& log() { return gate().log(); }
  Outcome ctl(const Words& arguments) const;
  // Replaces the policy file in one step, and waits until the gate has taken it up.
  void reload(std::string_view policy_text);

  // To the proxy's port from this address.
  Connection connect(std::string_view source = "127.0.0.1");
  static Message get(Connection connection, const Place& place, std::string_view headers = {},
                     std::string_view line = "GET /");
  Message get(const Place& place, std::string_view headers = {}) { return get(connect(), place, headers); }
  // A tunnel to the place's echo, which has carried bytes.
  static Connection tunnel(Connection connection, const Place& place, std::string_view headers = {});
  static bool echoes(Connection& tunnel);

  // The `tokens` section that accepts what token() issues.
  std::string tokens_section(std::string_view revoked = {});
  // `flags` take the place of those of the same name.
  std::string token(const std::string& client, const Words& flags = {});

  DnsServer dns_;
  TempDir folder_;
  HttpOrigin site_{kSite.endpoint()};
  HttpOrigin other_{kOther.endpoint()};

 private:
  std::string key(const std::string& name);

  TcpOrigin site_echo_{kSite.on(7000).endpoint(), echo};
  TcpOrigin other_echo_{kOther.on(7000).endpoint(), echo};
  std::optional<Serve> gate_;
};

Fd socket_from(std::string_view source, std::string_view address, int type);
std::string bearer(const std::string& token);
Json claims_of(const std::string& token);

}  // namespace weir::lab
