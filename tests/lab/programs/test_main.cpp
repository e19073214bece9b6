// The main() of every test program: it runs the tests in a fresh lab.
//   PROGRAM [--unprivileged] [GoogleTest's flags]
#include <gtest/gtest.h>

#include <cstdio>

#include "tests/lab/lab.hpp"

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const char* ci = std::getenv("CI");
  const bool may_skip = ci == nullptr || std::string_view(ci) != "true";
  const bool unprivileged = argc == 2 && std::string_view(argv[1]) == "--unprivileged";
  // Suites that need real root have had their turn in root's own run.
  if (unprivileged && GTEST_FLAG_GET(filter) == "*") GTEST_FLAG_SET(filter, "-*AsRoot.*");
  try {
    weir::lab::enter(unprivileged ? weir::lab::User::unprivileged : weir::lab::User::caller);
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "lab: %s\n", failure.what());
    return 2;
  }
  const int result = RUN_ALL_TESTS();
  if (!may_skip && testing::UnitTest::GetInstance()->skipped_test_count() > 0) {
    std::fputs("lab: with CI=true a skipped test is a failure\n", stderr);
    return 1;
  }
  return result;
}
