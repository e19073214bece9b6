#include "proxy/admission/token_budgets.hpp"

#include <algorithm>

namespace weir::proxy {

std::shared_ptr<policy::Budget> TokenBudgets::budget_of(const policy::Token& token,
                                                        const policy::TrafficLimits& limits,
                                                        const policy::Budget& clients, WallTime now) {
  const std::lock_guard lock(mutex_);
  forget_expired(now);
  auto& entries = by_client_[token.subject];
  if (!entries.contains(token.id)) {
    if (entries.size() >= bounds_.of_a_client || ends_.size() >= bounds_.in_all) return nullptr;
    entries[token.id].account = policy::Budget::account_of_token(token.subject, token.id);
    ends_.emplace(token.expires, std::pair(token.subject, token.id));
  }
  // Tokens with the same id share a budget, which lasts as long as any of them.
  auto& entry = entries[token.id];
  entry.expires = std::max(entry.expires, token.expires);
  return std::make_shared<policy::Budget>(clients,
                                          policy::Budget::OfToken{limits, entry.account, entry.expires});
}

void TokenBudgets::forget_expired(WallTime now) {
  while (!ends_.empty() && ends_.begin()->first <= now) {
    auto end = ends_.extract(ends_.begin());
    const auto& [client, id] = end.mapped();
    auto& entries = by_client_.at(client);
    end.key() = entries.at(id).expires;
    if (end.key() > now) {
      ends_.insert(std::move(end));
      continue;
    }
    entries.erase(id);
    if (entries.empty()) by_client_.erase(client);
  }
}

}  // namespace weir::proxy
