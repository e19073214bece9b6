#pragma once

#include <gtest/gtest.h>

#include "tests/lab/dns_server.hpp"
#include "tests/lab/gateway.hpp"
#include "tests/lab/origin.hpp"

namespace weir::lab {

// The names that the lab's resolver knows in every test of this suite.
inline const Place kSite{"site.example", "203.0.113.10"};
inline const Place kSite6{"six.example", "2001:db8::10"};
inline const Place kOther{"other.example", "203.0.113.66"};
inline const Place kIntranet{"intranet.example", "10.1.2.3"};
inline const Place kNearby{"nearby.example", std::string(kLinkLocal)};

constexpr std::string_view kAllowSite = R"(allow: ["site.example:80,443,7000", "six.example:80,443,7000"])";

// A test that runs once for each door that its suite is instantiated with.
class DoorTest : public testing::TestWithParam<Door> {
 protected:
  DoorTest();

  // Starts the gate, or replaces it. The arguments are those of policy().
  void start(std::string_view network = kAllowSite, const Words& flags = {}, const Launch& launch = {});
  Gateway& gate() { return gate_.value(); }
  Records& log() { return gate().log(); }
  // Waits for a record of this door.
  Json record(Fields fields);

  // These two put an origin at the place and fetch from it. They return the record.
  Json expect_served(const Place& place);
  // The origin must see nothing of the attempt, though it serves a client that goes to it directly.
  Json expect_denied(const Place& place, const std::string& reason);

  DnsServer dns_;

 private:
  std::optional<Gateway> gate_;
};

#define WEIR_AT_DOORS(suite, ...) \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(__VA_ARGS__), testing::PrintToStringParamName())
#define WEIR_AT_EVERY_DOOR(suite) WEIR_AT_DOORS(suite, Door::http, Door::connect, Door::socks, Door::capture)

}  // namespace weir::lab
