#pragma once

#include <gtest/gtest.h>

#include "tests/lab/dns_server.hpp"
#include "tests/lab/gateway.hpp"
#include "tests/lab/origin.hpp"

namespace weir::lab {

inline const Place kApi{"api.example", "203.0.113.10", 443};
inline const Place kCdn{"cdn.example", "203.0.113.20", 443};

constexpr std::string_view kInspectApi = "allow: [{rule: api.example, inspect: true}]";

inline const std::string kSecret = "s3cret-Zq81xWv4mKp07LdNe";
inline const std::string kPlaceholder = "weir-stand-in";
inline const std::string kBearer = "Authorization: Bearer " + kPlaceholder + "\r\n";

// The origins have one authority, which the gate trusts, and the gate another, which clients trust.
class Inspection : public testing::Test {
 protected:
  Inspection();

  // Starts the gate, or replaces it. `network` and `rest` are those of policy().
  void start(std::string_view network = kInspectApi, std::string_view rest = {}, Door door = Door::connect);
  // With the credential TOKEN for api.example, which has these further keys. cdn.example is inspected too.
  void start_with_token(std::string_view keys = "for: [api.example]");
  // The same for a box, which has a CA of its own.
  std::string box_policy(std::string_view network, std::string_view rest = {}) const;

  Gateway& gate() { return gate_.value(); }
  Records& log() { return gate().log(); }

  Identity identity(const Place& place) const { return origins_authority_.issue({place.host}); }
  // Behind TLS unless the port is 80.
  HttpOrigin origin_at(const Place& place, HttpOrigin::Handler handler = {}) const;
  // origin.js, offering this protocol ("h2" or "http/1.1") at kApi. It prints a line for each request.
  Process node_origin(const std::string& protocol) const;

  // Inside TLS with the gate, unless the port is 80.
  Connection open(const Place& place = kApi, std::string_view protocol = {});
  // One request on a connection of its own.
  Message ask(const Place& place, std::string_view line, std::string_view headers = {},
              std::string_view body = {});
  void expect_denied(const Message& answer, const std::string& reason);
  Words curl();

  DnsServer dns_;
  Authority origins_authority_;
  Authority gates_authority_;
  TempDir folder_;

 private:
  std::optional<Gateway> gate_;
};

std::string base64(std::string_view bytes);

}  // namespace weir::lab
