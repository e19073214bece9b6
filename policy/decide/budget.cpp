#include "policy/decide/budget.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <mutex>
#include <unordered_map>

#include "base/text.hpp"
#include "base/units.hpp"
#include "policy/decide/lease.hpp"

namespace weir::policy {
namespace {

struct ResourceRow {
  std::string_view key;
  std::optional<std::uint64_t> TrafficLimits::* limit;
  bool bytes = false;
};

// In the order of Resource.
constexpr std::array kResources = {
    ResourceRow{"upload", &TrafficLimits::upload, true},
    ResourceRow{"download", &TrafficLimits::download, true},
    ResourceRow{"requests", &TrafficLimits::requests},
    ResourceRow{"connections", &TrafficLimits::connections},
    ResourceRow{"dns_names", &TrafficLimits::dns_names},
    ResourceRow{"tokens", &TrafficLimits::tokens},
};

const ResourceRow& row_of(Resource resource) {
  return kResources[static_cast<std::size_t>(resource)];
}

struct Charge {
  Meter& meter;
  Overrun overrun;
  Lease* lease = nullptr;  // `meter`, if there is a store

  std::uint64_t left() const {
    return lease != nullptr ? lease->spare() : overrun.limit - std::min(meter.used, overrun.limit);
  }
  bool admits(const Hostname& name) const {
    return (lease == nullptr && left() > 0) || meter.names.contains(name);
  }
  Overrun refuse() {
    overrun.first = std::exchange(meter.reported, overrun.limit) != overrun.limit;
    return overrun;
  }
};

}  // namespace

struct BudgetAccount {
  std::optional<Instant> window_start;
  std::array<Meter, kResources.size()> meters;
  TrafficLimits limits;  // as they were at the last charge

  // With a store, these take the place of `meters`.
  std::array<std::shared_ptr<Lease>, kResources.size()> leases;
  std::string key;                  // the same in every gate
  std::optional<WallTime> expires;  // when the store may forget it
};

struct Budget::State {
  State(std::function<Instant()> clock, std::shared_ptr<LeaseTable> table)
      : now(std::move(clock)), leases(std::move(table)) {}

  const std::function<Instant()> now;
  const std::shared_ptr<LeaseTable> leases;  // null without a store
  std::mutex own_mutex;
  std::mutex& mutex = leases ? leases->mutex : own_mutex;
  BudgetAccount own_account;
  std::unordered_map<std::string, BudgetAccount> rule_accounts;
  std::vector<Charge> charges;

  // The limits that apply. Valid while the mutex is held.
  std::vector<Charge>& charges_for(Resource resource, const Budget& budget, const Verdict& verdict) {
    const auto& own = budget.limits_;
    charges.clear();
    const auto add = [&](const TrafficLimits& limits, const Rule* rule) {
      const auto limit = limits.*row_of(resource).limit;
      if (!limit) return;
      auto& account = rule != nullptr ? rule_accounts[rule->options().account] : own_account;
      // Each client has a budget of its own for a rule that they all have.
      if (rule != nullptr && account.key.empty())
        account.key = own_account.key + "\n" + rule->options().account;
      account.limits = limits;
      if (!limits.window) account.limits.window = own.window;
      charges.push_back(charge_to(account, {resource, *limit, rule}));
    };
    const auto& token = budget.token_;
    if (const auto limit = token.limits.*row_of(resource).limit) {
      token.account->limits = token.limits;
      token.account->expires = std::max(token.account->expires.value_or(WallTime()), token.expires);
      charges.push_back(
          charge_to(*token.account, {.resource = resource, .limit = *limit, .is_of_token = true}));
    }
    add(own, nullptr);
    for (const auto* rule : verdict.limited_rules) add(rule->options().limits, rule);
    return charges;
  }

  Charge charge_to(BudgetAccount& account, const Overrun& overrun) {
    const auto index = static_cast<std::size_t>(overrun.resource);
    const auto window = account.limits.window;
    if (leases) {
      auto& lease = account.leases[index];
      if (!lease) {
        auto key = fmt::format("{}:{}", to_string(overrun.resource), account.key);
        std::ranges::replace(key, '\n', ':');
        lease = leases->find(key, overrun.resource);
      }
      leases->set_terms(*lease, {overrun.limit, window.value_or(Duration::zero()), account.expires},
                        window ? now() : Instant());
      return {*lease, overrun, lease.get()};
    }
    if (!account.window_start) account.window_start = now();
    if (const auto time = window ? now() : Instant(); window && time - *account.window_start >= *window) {
      account.window_start = time;
      account.meters = {};
    }
    return {account.meters[index], overrun};
  }

  // Whether any of `charges` must hear from the store before it can say yes or no. It asks for all at once.
  template <class Wanted>
  std::optional<Overrun> shortage_of(const Wanted& wanted) {
    std::optional<Overrun> found;
    if (!leases) return found;
    for (const auto& charge : charges) {
      if (const auto shortage = leases->cover(*charge.lease, wanted(charge)); shortage != Shortage::none)
        found.emplace(charge.overrun).shortage = shortage;
    }
    return found;
  }
};

std::string_view to_string(Resource resource) {
  return row_of(resource).key;
}

Explanation Overrun::explain() const {
  const auto amount = row_of(resource).bytes ? format_size(limit) : std::to_string(limit);
  const auto key = to_string(resource);
  if (shortage != Shortage::none) {
    return {fmt::format("the gate has spent its lease of the {} budget, and cannot reach its store", key),
            std::string(kStoreHint)};
  }
  if (is_of_token) {
    return {fmt::format("the token's {} budget of {} is used up", key, amount),
            fmt::format(R"(raise "{}" under the client's "token_limits")", key)};
  }
  if (resource == Resource::tokens && rule != nullptr) {
    return {fmt::format("the budget of {} tokens is used up", amount),
            fmt::format("raise \"tokens\" in the model option of {}", rule->label())};
  }
  return {fmt::format("the {} budget of {} is used up", key, amount),
          rule != nullptr ? fmt::format("raise \"{}\" in the limits of {}", key, rule->label())
                          : fmt::format("raise it with --limit {0}=N, or \"{0}\" under \"limits\"", key)};
}

Budget::Budget(const TrafficLimits& limits, std::function<Instant()> now, std::shared_ptr<LeaseTable> leases,
               const std::string& client)
    : limits_(limits), state_(std::make_shared<State>(std::move(now), std::move(leases))) {
  state_->own_account.key = "client\n" + client;
}

Budget::Budget(const TrafficLimits& limits, const Budget& predecessor)
    : limits_(limits), state_(predecessor.state_) {}

Budget::Budget(const Budget& client, OfToken token)
    : limits_(client.limits_), token_(std::move(token)), state_(client.state_) {}

std::shared_ptr<BudgetAccount> Budget::account_of_token(std::string_view client, std::string_view id) {
  return std::make_shared<BudgetAccount>(BudgetAccount{.key = fmt::format("token\n{}\n{}", client, id)});
}

bool Budget::is_limited(Resource resource, const Verdict& verdict) const {
  const auto limit = row_of(resource).limit;
  return (limits_.*limit).has_value() || (token_.limits.*limit).has_value() ||
         std::any_of(verdict.limited_rules.begin(), verdict.limited_rules.end(),
                     [&](const Rule* rule) { return (rule->options().limits.*limit).has_value(); });
}

bool Budget::is_used_up(Resource resource) {
  if (!is_limited(resource, {})) return false;
  const std::lock_guard lock(state_->mutex);
  return std::ranges::any_of(state_->charges_for(resource, *this, {}), [](const Charge& charge) {
    return charge.left() == 0 &&
           (charge.lease == nullptr || charge.lease->seen.total >= charge.overrun.limit);
  });
}

std::optional<Overrun> Budget::spend(Resource resource, std::uint64_t amount, const Verdict& verdict) {
  if (!is_limited(resource, verdict)) return std::nullopt;
  const std::lock_guard lock(state_->mutex);
  auto& charges = state_->charges_for(resource, *this, verdict);
  if (auto shortage = state_->shortage_of([&](const Charge&) { return amount; })) return shortage;
  for (auto& charge : charges) {
    if (amount > charge.left()) return charge.refuse();
  }
  for (auto& charge : charges) charge.meter.used += amount;
  return std::nullopt;
}

Budget::Grant Budget::take(Resource resource, std::uint64_t wanted, const Verdict& verdict) {
  if (!is_limited(resource, verdict)) return {wanted};
  const std::lock_guard lock(state_->mutex);
  auto& charges = state_->charges_for(resource, *this, verdict);
  if (auto shortage = state_->shortage_of([&](const Charge&) { return wanted; })) return {0, shortage};
  auto& tightest = *std::min_element(charges.begin(), charges.end(),
                                     [](const Charge& a, const Charge& b) { return a.left() < b.left(); });
  Grant grant{std::min(wanted, tightest.left())};
  if (grant.granted < wanted) grant.overrun = tightest.refuse();
  for (auto& charge : charges) charge.meter.used += grant.granted;
  return grant;
}

Budget::Reservation Budget::reserve(Resource resource, std::uint64_t most, const Verdict& verdict) {
  Reservation made;
  if (!is_limited(resource, verdict)) return made;
  const std::lock_guard lock(state_->mutex);
  auto& charges = state_->charges_for(resource, *this, verdict);
  made.overrun_ = state_->shortage_of(
      [&](const Charge& charge) { return charge.meter.reserved + std::max<std::uint64_t>(most, 1); });
  for (auto& charge : charges) {
    if (charge.left() == 0 && !made.overrun_) made.overrun_ = charge.refuse();
    made.is_overbooked_ |= charge.left() <= charge.meter.reserved;
    made.tallies_.push_back(&charge.meter);
    charge.meter.reserved += most;
  }
  made.reserved_ = most;
  made.state_ = state_;
  return made;
}

void Budget::Reservation::settle(std::uint64_t cost) {
  if (!state_) return;
  const std::lock_guard lock(state_->mutex);
  cost = std::max(cost, counted_);
  for (auto* tally : tallies_) {
    tally->used += cost - counted_;
    tally->reserved -= std::min(tally->reserved, reserved_);  // a new window begins with none
  }
  counted_ = cost;
  reserved_ = 0;
}

std::vector<Budget::Use> Budget::uses() const {
  const std::lock_guard lock(state_->mutex);
  std::vector<Use> all;
  const auto add = [&](const std::string& rule, const BudgetAccount& account, const TrafficLimits& limits) {
    const bool has_lapsed =
        limits.window && account.window_start && state_->now() - *account.window_start >= *limits.window;
    for (std::size_t index = 0; index < kResources.size(); ++index) {
      const auto limit = limits.*kResources.at(index).limit;
      if (!limit) continue;
      auto used = has_lapsed ? 0 : account.meters.at(index).used;
      if (const auto& lease = account.leases.at(index)) {
        state_->leases->set_terms(*lease, lease->terms, state_->now());
        used = lease->seen.total - std::min(lease->seen.total, lease->spare());
      }
      all.push_back({rule, static_cast<Resource>(index), used, *limit});
    }
  };
  add("", state_->own_account, limits_);
  // An account is named by its client, its rule and a number, a line each.
  for (const auto& [name, account] : state_->rule_accounts)
    add(std::string(split(name, '\n').at(1)), account, account.limits);
  return all;
}

std::optional<Overrun> Budget::spend_name(const Hostname& name, const Verdict& verdict) {
  if (!is_limited(Resource::dns_names, verdict)) return std::nullopt;
  const std::lock_guard lock(state_->mutex);
  auto& charges = state_->charges_for(Resource::dns_names, *this, verdict);
  if (auto shortage = state_->shortage_of([&](const Charge&) { return std::cref(name); })) return shortage;
  for (auto& charge : charges) {
    if (!charge.admits(name)) return charge.refuse();
  }
  for (auto& charge : charges) charge.meter.used += charge.meter.names.insert(name).second ? 1 : 0;
  return std::nullopt;
}

}  // namespace weir::policy
