#pragma once

#include <deque>
#include <mutex>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "base/io/loop.hpp"
#include "base/io/task.hpp"
#include "policy/decide/budget.hpp"

// A budget that several gates share. A store holds its total, and each gate spends only what it has leased.
// Whatever is in doubt after a failure counts as used, so the sum stays within the budget.
namespace weir::policy {

// One resource against one limit, in the present window.
struct Meter : Tally {
  // The limit whose overrun was reported: a reload may bring another.
  std::optional<std::uint64_t> reported;
  std::unordered_set<Hostname> names;
};

struct LeaseTerms {
  std::uint64_t limit = 0;
  Duration window{};  // zero: it never starts again
  std::optional<WallTime> expires;
};

// What the store has said of a budget.
struct StoredTotal {
  std::uint64_t total = 0;  // all that has been leased, by any gate
  std::uint64_t start = 0;  // of the window, by the store's clock; zero before the first answer
};

struct Lease : Meter {
  std::string key;
  Resource resource = Resource::upload;
  LeaseTerms terms;
  StoredTotal seen;
  Instant window_start, last_grant, last_use;
  std::uint64_t held = 0;  // in this window, of which `used` is spent
  std::uint64_t block = 0, refill_below = 0, needed = 0, returning = 0, used_at_last_tick = 0;
  std::unordered_set<Hostname> wanted_names, refused_names;
  bool is_exhausted = false;  // the store had no more, a moment ago
  bool is_queued = false, wants_refill = false, must_restore = false;

  std::uint64_t spare() const { return held - std::min(held, used); }
};

struct LeaseOrder {
  std::shared_ptr<Lease> lease;  // only LeaseTable may look into it
  std::string key;
  LeaseTerms terms;
  StoredTotal seen;
  bool restores = false;  // the store may have forgotten `seen`
  std::uint64_t returned = 0, owed = 0;
  std::uint64_t needed = 0, wanted = 0;  // `wanted` is granted only while much is left
  std::optional<Hostname> name;          // costs one, unless any gate has had it counted
};

struct LeaseAnswer {
  std::uint64_t granted = 0;
  StoredTotal stored;
  Duration window_age{};
  bool may_return = false;  // other gates have not yet had their time to give idle leases back
};

// All the leases of one gate, between its Budgets and the thread that talks to the store.
class LeaseTable {
 public:
  static constexpr Duration kTick{250};
  static constexpr Duration kLongestIdle{60'000};
  static constexpr std::size_t kOrdersAtOnce = 256;

  // For a Budget, which holds the mutex during these calls and while it uses a Lease.
  std::mutex mutex;
  std::shared_ptr<Lease> find(const std::string& key, Resource resource);
  void set_terms(Lease& lease, const LeaseTerms& terms, Instant now);
  // Asks for more if that is due. No shortage means that the lease decides: it has enough, or all there is.
  Shortage cover(Lease& lease, std::uint64_t amount);
  Shortage cover(Lease& lease, const Hostname& name);

  // For the store's thread. `wake` is called, from any thread, when orders begin to wait. Without it, the
  // store is away.
  void set_store(std::function<void()> wake);
  bool has_orders();
  std::vector<LeaseOrder> take_orders(Instant now);
  // `answers` is empty if the call failed. A store that `is_paused` grants nothing yet, though it has more.
  void settle(std::span<const LeaseOrder> orders, std::span<const LeaseAnswer> answers, Instant sent,
              bool is_paused = false);
  // Gives back what has long been idle, and what is idle now of the budgets that other gates find `scarce`.
  void tick(std::span<const std::string> scarce, Instant now);
  void return_all();
  // Tells the store every total again.
  void restore_all();
  std::uint64_t waits();

 private:
  void enqueue(Lease& lease);
  void give_back(Lease& lease);

  std::unordered_map<std::string, std::shared_ptr<Lease>> leases_;
  std::deque<std::shared_ptr<Lease>> queue_;
  std::function<void()> wake_;
  std::uint64_t waits_ = 0;
};

constexpr Duration kLongestLeaseWait{5000};

// Tries again after ever longer pauses, until `is_pending` says no or the time is up.
io::Task<> await_lease(io::Loop& loop, const std::function<bool()>& is_pending,
                       Duration limit = kLongestLeaseWait);

}  // namespace weir::policy
