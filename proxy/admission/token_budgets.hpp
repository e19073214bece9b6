#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "policy/decide/budget.hpp"
#include "policy/tokens/token.hpp"

namespace weir::proxy {

// What each token under `token_limits` has used, until it expires. Shared by all threads.
class TokenBudgets {
 public:
  struct Bounds {
    std::size_t of_a_client = 50'000, in_all = 200'000;
  };
  static constexpr std::string_view kFull =
      "too many unexpired tokens have a budget of their own; give tokens a shorter life";

  TokenBudgets() = default;
  explicit TokenBudgets(Bounds bounds) : bounds_(bounds) {}

  // Null if there is no room: to forget another token's count would give that token a new budget.
  std::shared_ptr<policy::Budget> budget_of(const policy::Token& token, const policy::TrafficLimits& limits,
                                            const policy::Budget& clients, WallTime now);

 private:
  struct Entry {
    std::shared_ptr<policy::BudgetAccount> account;
    WallTime expires;
  };
  void forget_expired(WallTime now);

  Bounds bounds_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::unordered_map<std::string, Entry>> by_client_;
  std::multimap<WallTime, std::pair<std::string, std::string>> ends_;  // one for each entry
};

}  // namespace weir::proxy
