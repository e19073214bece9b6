#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "policy/decide/verdict.hpp"

namespace weir::policy {

enum class Resource : std::uint8_t { upload, download, requests, connections, dns_names, tokens };
// The key under `limits`.
std::string_view to_string(Resource resource);

class LeaseTable;
struct BudgetAccount;
// Why a gate with a store cannot spend what its budget may still have. With `pending`, more has been asked
// for: see await_lease().
enum class Shortage : std::uint8_t { none, pending, store_away };

// A budget that would have been passed.
struct Overrun {
  Resource resource = Resource::upload;
  std::uint64_t limit = 0;
  // Null for the client's own limit.
  const Rule* rule = nullptr;
  // True once for each limit and window: the time to write a `limit` record.
  bool first = false;
  Shortage shortage = Shortage::none;
  bool is_of_token = false;

  bool is_pending() const { return shortage == Shortage::pending; }
  Verdict verdict() const {
    return Verdict::deny(shortage == Shortage::none ? Reason::budget : Reason::store_unavailable, rule);
  }
  Explanation explain() const;
};

struct Tally {
  std::uint64_t used = 0, reserved = 0;
};

// What one client has used, against its own limits and those of the rules in a verdict. Thread-safe.
// Where no limit applies, a call takes no lock and reads no clock.
class Budget {
  struct State;

 public:
  // The most names that are remembered, and so the highest `dns_names`.
  static constexpr std::uint64_t kMaxNames = 1'000'000;

  // With `leases`, it is shared with the budgets of `client` in other gates.
  explicit Budget(const TrafficLimits& limits, std::function<Instant()> now = Clock::now,
                  std::shared_ptr<LeaseTable> leases = {}, const std::string& client = {});
  // For a reloaded policy: shares the counters of `predecessor`, which may stay in use or go.
  Budget(const TrafficLimits& limits, const Budget& predecessor);
  // For one token: charges `client`, and beside it the token's own account.
  struct OfToken {
    TrafficLimits limits;
    std::shared_ptr<BudgetAccount> account;
    WallTime expires;
  };
  Budget(const Budget& client, OfToken token);
  static std::shared_ptr<BudgetAccount> account_of_token(std::string_view client, std::string_view id);
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;

  bool is_limited(Resource resource, const Verdict& verdict) const;
  // Whether nothing is left of the client's own limit, or of its token's.
  bool is_used_up(Resource resource);

  // Counts all of `amount` against every limit that applies, or none of it.
  std::optional<Overrun> spend(Resource resource, std::uint64_t amount, const Verdict& verdict);

  // Counts as many of `wanted` bytes as are left. With an overrun, pass on `granted` and cut the transfer.
  // With a shortage, nothing is counted.
  struct Grant {
    std::uint64_t granted = 0;
    std::optional<Overrun> overrun;
  };
  Grant take(Resource resource, std::uint64_t wanted, const Verdict& verdict);

  // Call before a name goes upstream. One that was counted before is free.
  std::optional<Overrun> spend_name(const Hostname& name, const Verdict& verdict);

  // For display: the client's own limits, and those of each rule that has been charged.
  struct Use {
    std::string rule;
    Resource resource = Resource::upload;
    std::uint64_t used = 0, limit = 0;
  };
  std::vector<Use> uses() const;

  // For work whose cost shows only afterwards: the most that it may cost is set aside until then.
  class Reservation {
   public:
    Reservation(Reservation&&) = default;
    ~Reservation() { settle(0); }

    // Whether a limit was used up already, and whether it would be if all earlier reservations were spent.
    const std::optional<Overrun>& overrun() const { return overrun_; }
    bool is_overbooked() const { return is_overbooked_; }
    // Counts this much in all, even past a limit, and sets nothing aside any more. It never counts less.
    void settle(std::uint64_t cost);

   private:
    friend class Budget;
    Reservation() = default;

    std::shared_ptr<State> state_;
    std::vector<Tally*> tallies_;
    std::uint64_t reserved_ = 0, counted_ = 0;
    std::optional<Overrun> overrun_;
    bool is_overbooked_ = false;
  };
  Reservation reserve(Resource resource, std::uint64_t most, const Verdict& verdict);

 private:
  TrafficLimits limits_;
  OfToken token_;  // without limits, unless it is a token's
  std::shared_ptr<State> state_;
};

}  // namespace weir::policy
