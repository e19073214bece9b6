#include "proxy/admission/token_budgets.hpp"

#include <gtest/gtest.h>

namespace weir::proxy {
namespace {

using namespace std::chrono_literals;

class BudgetsOfTokens : public testing::Test {
 protected:
  std::shared_ptr<policy::Budget> budget_of(const std::string& client, const std::string& id,
                                            WallTime expires = WallTime(100s)) {
    return table_.budget_of({id, client, expires}, {.requests = 2}, team_, now_);
  }
  // Whose budget refuses a request, if any does.
  std::string refuser(const std::string& id, WallTime expires = WallTime(100s)) {
    const auto overrun = budget_of("team", id, expires)->spend(policy::Resource::requests, 1, {});
    return !overrun ? "" : overrun->is_of_token ? "token" : "client";
  }

  policy::Budget team_{{.requests = 3}};
  TokenBudgets table_{{.of_a_client = 2, .in_all = 3}};
  WallTime now_;
};

TEST_F(BudgetsOfTokens, LieWithinTheirClientsAndARefusalCostsNothing) {
  for (const auto* expected : {"", "", "token", "token"}) EXPECT_EQ(refuser("a"), expected);
  for (const auto* expected : {"", "client"}) EXPECT_EQ(refuser("b"), expected);
}

TEST_F(BudgetsOfTokens, LastAsLongAsAnyTokenWithTheirId) {
  EXPECT_EQ(refuser("a"), "");
  EXPECT_EQ(refuser("a", WallTime(200s)), "");
  now_ = WallTime(150s);
  EXPECT_EQ(refuser("a", WallTime(200s)), "token");
  now_ = WallTime(200s);
  EXPECT_EQ(refuser("a", WallTime(300s)), "");
}

TEST_F(BudgetsOfTokens, AreBoundedForEachClientAndInAll) {
  EXPECT_TRUE(budget_of("team", "a") && budget_of("team", "b"));
  EXPECT_FALSE(budget_of("team", "c"));
  EXPECT_TRUE(budget_of("other", "a"));
  EXPECT_FALSE(budget_of("other", "b"));
  EXPECT_TRUE(budget_of("team", "a"));
  now_ = WallTime(100s);
  EXPECT_TRUE(budget_of("team", "c", WallTime(200s)));
}

}  // namespace
}  // namespace weir::proxy
