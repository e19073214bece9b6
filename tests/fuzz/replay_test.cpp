#include <gtest/gtest.h>

#include <random>

#include "base/text.hpp"
#include "tests/fuzz/target.hpp"

namespace weir::fuzz {
namespace {

class FuzzTarget : public testing::TestWithParam<std::size_t> {
 protected:
  bool takes(const std::string& input) const {
    try {
      return target.run(input);
    } catch (const std::exception& broken) {
      ADD_FAILURE() << broken.what() << ", for: " << printable(input);
      return false;
    }
  }

  const Target target = all_targets()[GetParam()];
};

TEST_P(FuzzTarget, TakesItsSeedsAndKeepsItsPromisesOnPastFindings) {
  for (const auto& seed : target.seeds) EXPECT_TRUE(takes(seed)) << printable(seed);
  for (const auto& finding : target.findings) takes(finding);
}

TEST_P(FuzzTarget, KeepsItsPromisesOnDamagedSeedsAndRefusesSome) {
  std::mt19937 random(8);
  int refused = 0;
  for (int round = 0; round < 200; ++round) {
    auto input = target.seeds[random() % target.seeds.size()];
    const auto at = random() % input.size();
    const auto other_bytes = input.substr(random() % input.size(), random() % 8);
    input.replace(at, random() % 8,
                  round % 2 == 0 ? other_bytes : std::string(1, static_cast<char>(random())));
    refused += takes(input) ? 0 : 1;
  }
  EXPECT_GT(refused, 0);
}

INSTANTIATE_TEST_SUITE_P(Every, FuzzTarget, testing::Range<std::size_t>(0, all_targets().size()),
                         [](const auto& which) { return std::string(all_targets()[which.param].name); });

}  // namespace
}  // namespace weir::fuzz
