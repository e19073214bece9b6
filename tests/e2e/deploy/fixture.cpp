#include "tests/e2e/deploy/fixture.hpp"

#include <fmt/core.h>

namespace weir::lab {

Namespace::Namespace(Kind kind)
    : kind_(kind),
      holder_(Words{"unshare", kind == Kind::rootless ? "-Urn" : "-n"} + shell("echo ready; exec cat"),
              {.limit = std::chrono::minutes(10)}) {
  holder_.await_output("ready");
}

// The kernel would remove the link too, but later, when the next test may want its addresses.
Namespace::~Namespace() {
  try {
    if (!link_.empty()) output_of({"ip", "link", "delete", link_});
  } catch (const std::exception& failure) {
    ADD_FAILURE() << failure.what();
  }
}

std::string Namespace::path() const {
  return fmt::format("/proc/{}/ns/net", holder_.pid());
}

Words Namespace::inside(const Words& command) const {
  const Words user = kind_ == Kind::rootless ? Words{"--user", "--preserve-credentials"} : Words{};
  return Words{"nsenter", "--net", "--target", std::to_string(holder_.pid())} + user + command;
}

Words Namespace::as_user(int uid, const Words& command) const {
  const auto id = std::to_string(uid);
  return inside(Words{"setpriv", "--reuid", id, "--regid", id, "--clear-groups", "--no-new-privs",
                      "--pdeathsig", "keep"} +
                command);
}

std::string Namespace::link_to_lab() {
  link_ = fmt::format("pod{}", holder_.pid());
  output_of({"ip", "-batch", "-"}, {.input = fmt::format("link add {0} type veth peer name eth0 netns {1}\n"
                                                         "address add 192.168.77.1/24 dev {0}\n"
                                                         "address add fd00:78::1/64 dev {0} nodad\n"
                                                         "link set {0} up\n",
                                                         link_, holder_.pid())});
  output_of(inside({"ip", "-batch", "-"}), {.input = fmt::format("address add {}/24 dev eth0\n"
                                                                 "address add {}/64 dev eth0 nodad\n"
                                                                 "link set lo up\nlink set eth0 up\n"
                                                                 "route add default via 192.168.77.1\n"
                                                                 "route add ::/0 via fd00:78::1\n",
                                                                 kAddress, kAddress6)});
  return link_;
}

Outside::Outside() {
  dns_.add("allowed.example", "203.0.113.10");
  dns_.add("allowed6.example", "2001:db8::10");
  dns_.add("denied.example", "203.0.113.20");
  dns_.add("denied6.example", "2001:db8::20");
}

Words curl(const std::string& url, const Words& flags) {
  return Words{"curl", "--silent", "--show-error", "--fail", "--globoff", "--max-time", "15"} + flags +
         Words{url};
}

}  // namespace weir::lab
