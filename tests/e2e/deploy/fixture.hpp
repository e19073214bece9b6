#pragma once

#include <gtest/gtest.h>

#include <string>

#include "tests/lab/dns_server.hpp"
#include "tests/lab/origin.hpp"
#include "tests/lab/weir.hpp"

namespace weir::lab {

constexpr int kGateUid = 61080;
constexpr int kAgentUid = 1000;

// A network namespace inside the lab, with no link but lo, as a container's is at first.
class Namespace {
 public:
  // A rootless one belongs to a user namespace, as under rootless Podman. Only root makes the other.
  enum class Kind { rootless, rootful };
  explicit Namespace(Kind kind);

  std::string path() const;
  Words inside(const Words& command) const;
  Words as_user(int uid, const Words& command) const;

  // A veth to the lab, with default routes over it. Gives the name of the lab's end.
  static constexpr std::string_view kAddress = "192.168.77.2", kAddress6 = "fd00:78::2";
  std::string link_to_lab();
  ~Namespace();

 private:
  Kind kind_;
  Process holder_;
  std::string link_;
};

// Two web servers under each of IPv4 and IPv6, and a policy that allows one name of each pair.
class Outside : public testing::Test {
 protected:
  Outside();
  static std::string rules() {
    return policy("allow: [allowed.example, allowed6.example, \"allowed.example:7000\"]");
  }

  DnsServer dns_;
  HttpOrigin allowed_{"203.0.113.10:80"}, allowed6_{"[2001:db8::10]:80"};
  HttpOrigin denied_{"203.0.113.20:80"}, denied6_{"[2001:db8::20]:80"};
};

// With no proxy settings. It fails on an HTTP error.
Words curl(const std::string& url, const Words& flags = {});

}  // namespace weir::lab
