#include "policy/decide/lease.hpp"

#include <algorithm>
#include <utility>

#include "base/io/deadline.hpp"

namespace weir::policy {
namespace {

// A block that lasts less than this is doubled, so that a busy gate asks about once a second.
constexpr Duration kBlockLifetime{1000};
constexpr Duration kLongestLeasePause{32};

std::uint64_t first_block(Resource resource) {
  const bool is_bulk =
      resource == Resource::upload || resource == Resource::download || resource == Resource::tokens;
  return is_bulk ? 1 << 20 : 64;
}

void begin_window(Lease& lease) {
  static_cast<Meter&>(lease) = {};
  lease.seen = {};
  lease.held = lease.returning = lease.refill_below = 0;
  lease.refused_names.clear();
  lease.is_exhausted = false;
}

}  // namespace

std::shared_ptr<Lease> LeaseTable::find(const std::string& key, Resource resource) {
  auto& lease = leases_[key];
  if (!lease) {
    lease = std::make_shared<Lease>();
    lease->key = key;
    lease->resource = resource;
  }
  return lease;
}

void LeaseTable::set_terms(Lease& lease, const LeaseTerms& terms, Instant now) {
  if (terms.limit < lease.terms.limit) give_back(lease);
  if (terms.limit != lease.terms.limit) lease.is_exhausted = false;
  lease.terms = terms;
  if (terms.window != Duration::zero() && lease.seen.start != 0 && now - lease.window_start >= terms.window)
    begin_window(lease);
}

void LeaseTable::enqueue(Lease& lease) {
  if (std::exchange(lease.is_queued, true)) return;
  queue_.push_back(leases_.at(lease.key));
  if (wake_ && queue_.size() == 1) wake_();
}

void LeaseTable::give_back(Lease& lease) {
  const auto unused = lease.spare() - std::min(lease.spare(), lease.reserved);
  if (unused == 0) return;
  lease.held -= unused;
  lease.returning += unused;
  lease.block = lease.refill_below = 0;
  lease.is_exhausted = false;
  enqueue(lease);
}

Shortage LeaseTable::cover(Lease& lease, std::uint64_t amount) {
  const bool is_short = lease.spare() < amount;
  if (lease.is_exhausted || (!is_short && lease.spare() - amount >= lease.refill_below))
    return Shortage::none;
  if (!wake_) return is_short ? Shortage::store_away : Shortage::none;
  lease.wants_refill = true;
  enqueue(lease);
  if (!is_short) return Shortage::none;
  // While all is leased out, one wait asks many times.
  if (lease.needed == 0 && lease.seen.total < lease.terms.limit) ++waits_;
  lease.needed = std::max(lease.needed, amount);
  return Shortage::pending;
}

Shortage LeaseTable::cover(Lease& lease, const Hostname& name) {
  if (lease.names.contains(name) || lease.refused_names.contains(name)) return Shortage::none;
  if (!wake_) return Shortage::store_away;
  if (lease.wanted_names.size() < kOrdersAtOnce && lease.wanted_names.insert(name).second) ++waits_;
  enqueue(lease);
  return Shortage::pending;
}

void LeaseTable::set_store(std::function<void()> wake) {
  const std::lock_guard lock(mutex);
  wake_ = std::move(wake);
}

bool LeaseTable::has_orders() {
  const std::lock_guard lock(mutex);
  return !queue_.empty();
}

std::vector<LeaseOrder> LeaseTable::take_orders(Instant now) {
  const std::lock_guard lock(mutex);
  std::vector<LeaseOrder> orders;
  for (; !queue_.empty() && orders.size() < kOrdersAtOnce; queue_.pop_front()) {
    auto& lease = *queue_.front();
    LeaseOrder order{queue_.front(), lease.key, lease.terms, lease.seen, lease.must_restore};
    for (const auto& name : lease.wanted_names) orders.emplace_back(order).name = name;
    // If the answer is lost, it must not be returned a second time.
    order.returned = std::exchange(lease.returning, 0);
    order.owed = lease.used - std::min(lease.used, lease.held);
    order.needed = lease.needed - std::min(lease.needed, lease.spare());
    if (lease.wants_refill) {
      order.wanted = std::max(first_block(lease.resource),
                              now - lease.last_grant < kBlockLifetime ? lease.block * 2 : lease.block / 2);
    }
    orders.push_back(std::move(order));
  }
  return orders;
}

void LeaseTable::settle(std::span<const LeaseOrder> orders, std::span<const LeaseAnswer> answers,
                        Instant sent, bool is_paused) {
  const std::lock_guard lock(mutex);
  for (std::size_t index = 0; index < orders.size(); ++index) {
    const auto& order = orders[index];
    auto& lease = *order.lease;
    lease.is_queued = lease.wants_refill = false;  // whoever still waits will ask again
    lease.needed = 0;
    if (order.name) lease.wanted_names.erase(*order.name);
    if (answers.empty()) continue;
    const auto& [granted, stored, window_age, may_return] = answers[index];
    if (lease.seen.start != 0 && lease.seen.start != stored.start) begin_window(lease);
    lease.seen = stored;
    // No later than the store's, so that nothing is spent in the next window.
    lease.window_start = sent - window_age;
    lease.must_restore = false;
    if (order.name) {
      if (granted > 0 || !is_paused) (granted > 0 ? lease.names : lease.refused_names).insert(*order.name);
      continue;
    }
    // A debt from a window that has ended meanwhile buys nothing in this one.
    lease.held += granted + std::min(order.owed, lease.used - std::min(lease.used, lease.held));
    const bool others_may_return = may_return && stored.total > lease.held;
    lease.is_exhausted = stored.total >= lease.terms.limit && !others_may_return;
    if (order.wanted == 0) continue;
    lease.block = granted;
    lease.refill_below = granted > order.needed ? granted / 2 : 0;
    lease.last_grant = lease.last_use = sent;
  }
}

void LeaseTable::tick(std::span<const std::string> scarce, Instant now) {
  const std::lock_guard lock(mutex);
  for (auto entry = leases_.begin(); entry != leases_.end();) {
    auto& lease = *entry->second;
    lease.is_exhausted = false;  // another gate may have given some back
    if (!lease.refused_names.empty()) lease.refused_names.clear();
    if (std::exchange(lease.used_at_last_tick, lease.used) != lease.used) lease.last_use = now;
    const bool is_orphan = entry->second.use_count() == 1;
    if (is_orphan || now - lease.last_use >= kLongestIdle) give_back(lease);
    if (lease.used > lease.held || lease.returning > 0 || lease.must_restore) enqueue(lease);
    entry = is_orphan && !lease.is_queued ? leases_.erase(entry) : std::next(entry);
  }
  for (const auto& key : scarce) {
    const auto found = leases_.find(key);
    if (found != leases_.end() && now - found->second->last_use >= kTick) give_back(*found->second);
  }
}

void LeaseTable::return_all() {
  const std::lock_guard lock(mutex);
  for (const auto& [key, lease] : leases_) {
    give_back(*lease);
    if (lease->used > lease->held || lease->returning > 0) enqueue(*lease);
  }
}

void LeaseTable::restore_all() {
  const std::lock_guard lock(mutex);
  for (const auto& [key, lease] : leases_) {
    lease->must_restore = lease->seen.total > 0;
    if (lease->must_restore) enqueue(*lease);
  }
}

std::uint64_t LeaseTable::waits() {
  const std::lock_guard lock(mutex);
  return waits_;
}

// The answer comes on another thread, which then needs to know nothing of those who wait.
io::Task<> await_lease(io::Loop& loop, const std::function<bool()>& is_pending, Duration limit) {
  const auto give_up_at = Clock::now() + limit;
  for (Duration pause{1};; pause = std::min(2 * pause, kLongestLeasePause)) {
    co_await io::sleep_for(loop, pause);
    if (!is_pending() || Clock::now() >= give_up_at) co_return;
  }
}

}  // namespace weir::policy
