// weir serve on machines that lack something, and beside a box.
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "tests/e2e/launcher/support.hpp"

namespace weir::lab {
namespace {

struct Serving : testing::Test, Workspace {};

TEST_F(Serving, ConfinesItselfWhereOpenat2IsRefusedAsUnderSystemd) {
  const Fake no_openat2{SYS_openat2, ENOSYS};
  with_fake(no_openat2, [] {
    Serve gate(policy(""));
    EXPECT_GE(gate.log().await({{"event", "start"}})["protections"]["landlock"].number(), 2);
    return gate.stop();
  });
  EXPECT_EQ(with_fake(no_openat2, [&] { return run({}, {"true"}); }).code, 125)
      << "the control: a box needs it";
}

TEST_F(Serving, AControlSocketWithARelativeOrLongPathIsHiddenFromABox) {
  const auto connect = python("import socket; socket.socket(1).connect('gate.sock'); print('reached')");
  for (const auto& folder : {work.path(), work.make_folder(std::string(120, 'f'))}) {
    const Launch there{.cwd = folder};
    const Serve gate(policy(""), {"--control", "gate.sock"}, there);
    const auto inside = with_fake(no_landlock(), [&] { return run({}, connect, there); });
    EXPECT_TRUE(inside.out.empty() && inside.mentions("PermissionError")) << folder << inside;
    EXPECT_EQ(outside(connect, there).out, "reached\n");
    EXPECT_EQ(weir({"ctl", "--control", folder + "/gate.sock", "status"}).code, 0);
  }
}

TEST_F(Serving, APortAloneIsEveryAddressWithOrWithoutIpv6) {
  const auto is_ready = [&](std::string_view host) {
    return outside({"curl", "-fsg", fmt::format("http://{}:9464/readyz", host)}).code == 0;
  };
  const auto serve = [&](bool over_ipv6) {
    Serve gate(policy(""), {"--metrics", ":9464"});
    EXPECT_TRUE(is_ready(kOwnAddress));
    EXPECT_EQ(is_ready(fmt::format("[{}]", kOwnAddress6)), over_ipv6);
    EXPECT_EQ(gate.log().await({{"event", "start"}})["metrics"], over_ipv6 ? "[::]:9464" : "0.0.0.0:9464");
    return gate.stop();
  };
  serve(true);
  with_fake({SYS_socket, EAFNOSUPPORT, {{0, AF_INET6}}}, [&] { return serve(false); });
  EXPECT_TRUE(weir({"serve", "--listen", ":3128"}).mentions("--anonymous"));
}

}  // namespace
}  // namespace weir::lab
