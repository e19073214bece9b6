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

}  // namespace
}  // namespace weir::lab
