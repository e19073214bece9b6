// The unit as systemd reads it. ./dev test-vm runs it.
#include <gtest/gtest.h>

#include <string_view>

#include "tests/lab/weir.hpp"

namespace weir::lab {
namespace {

TEST(Systemd, TheUnitIsValidAndRestartsAfterEveryFailure) {
  auto unit = read_text(source_path("packaging/systemd/weir.service"));
  EXPECT_TRUE(contains(unit, "\nRestart=on-failure\n") && contains(unit, "\nRestartSec="));
  EXPECT_FALSE(contains(unit, "RestartPreventExitStatus"));

  if (!has_program("systemd-analyze")) GTEST_SKIP() << "needs systemd-analyze";
  for (const std::string_view key : {"\nExecStart=", "\nExecReload="}) {
    const auto program = unit.find(key) + key.size();
    unit.replace(program, unit.find(' ', program) - program, weir_path());
  }
  const TempDir folder;
  const auto verify = [&](const std::string& text) {
    return run({"systemd-analyze", "verify", folder.write("weir.service", text)});
  };
  const auto outcome = verify(unit);
  EXPECT_TRUE(outcome.code == 0 && !outcome.mentions("weir.service")) << outcome;
  EXPECT_TRUE(verify(unit + "[Service]\nRestartSec=soon\n").mentions("weir.service")) << "the control";
}

}  // namespace
}  // namespace weir::lab
