#include "policy/decide/lease.hpp"

#include <gtest/gtest.h>

namespace weir::policy {
namespace {

class Leases : public testing::Test {
 protected:
  Leases() {
    table->set_store([] {});
  }

  Shortage spend(std::uint64_t amount) {
    return budget.spend(Resource::requests, amount, {}).value_or(Overrun()).shortage;
  }
  // Plays the store for the one order that waits.
  LeaseOrder grant(std::uint64_t amount) {
    const auto orders = table->take_orders(now);
    const auto& order = orders.at(0);
    total += amount + order.owed - order.returned;
    const std::vector<LeaseAnswer> answers = {{amount, {total, 1}}};
    table->settle(orders, answers, now);
    return order;
  }

  Instant now = Clock::now();
  std::uint64_t total = 0;
  const std::shared_ptr<LeaseTable> table = std::make_shared<LeaseTable>();
  Budget budget{{.requests = 10'000, .window = std::chrono::hours(1)}, [this] { return now; }, table, "a"};
};

TEST_F(Leases, AreRefilledInLargerBlocksBeforeTheyRunOut) {
  EXPECT_EQ(spend(1), Shortage::pending);
  EXPECT_EQ(grant(64).wanted, 64U);
  EXPECT_EQ(spend(32), Shortage::none);
  EXPECT_FALSE(table->has_orders());
  EXPECT_EQ(spend(1), Shortage::none);
  EXPECT_EQ(grant(128).wanted, 128U);
  EXPECT_EQ(budget.uses().at(0).used, 33U);
  table->set_store({});
  EXPECT_EQ(spend(159), Shortage::none);
  EXPECT_EQ(spend(1), Shortage::store_away);
}

TEST_F(Leases, EndWithTheirWindowAndWithALowerLimit) {
  spend(1);
  grant(64);
  Budget lower({.requests = 10, .window = std::chrono::hours(1)}, budget);
  EXPECT_TRUE(lower.spend(Resource::requests, 1, {}).value().is_pending());
  EXPECT_EQ(grant(5).returned, 64U);
  EXPECT_EQ(spend(1), Shortage::none);
  now += std::chrono::hours(1);
  EXPECT_EQ(spend(1), Shortage::pending);
}

TEST_F(Leases, AreReturnedOnceWhenTheyHaveBeenIdle) {
  spend(1);
  grant(64);
  table->tick({}, now + LeaseTable::kLongestIdle / 2);
  EXPECT_FALSE(table->has_orders());
  table->tick({}, now + LeaseTable::kLongestIdle);
  const auto lost = table->take_orders(now);
  EXPECT_EQ(lost.at(0).returned, 64U);
  table->settle(lost, {}, now);
  EXPECT_EQ(spend(1), Shortage::pending);
  EXPECT_EQ(grant(64).returned, 0U);
}

TEST_F(Leases, AreNotRefusedWhileOtherGatesMayGiveTheirsBack) {
  const auto all_is_leased = [&](bool may_return) {
    const std::vector<LeaseAnswer> answers = {{.stored = {10'000, 1}, .may_return = may_return}};
    table->settle(table->take_orders(now), answers, now);
    return budget.spend(Resource::requests, 1, {}).value();
  };
  spend(1);
  EXPECT_TRUE(all_is_leased(true).is_pending());
  EXPECT_EQ(all_is_leased(false).verdict().reason, Reason::budget);
  EXPECT_EQ(table->waits(), 1U);
}

TEST_F(Leases, OweWhatWasSpentBeyondThem) {
  budget.reserve(Resource::requests, 10, {}).settle(70);
  EXPECT_EQ(grant(10).owed, 70U);
  EXPECT_EQ(spend(10), Shortage::none);
  EXPECT_EQ(spend(1), Shortage::pending);
}

TEST_F(Leases, AreWaitedForOnlySoLong) {
  io::Loop loop;
  const std::function<bool()> for_ever = [] { return true; };
  const auto wait = [](io::Loop& on, const std::function<bool()>& is_pending) -> io::Task<> {
    co_await await_lease(on, is_pending, Duration(5));
    on.stop();
  };
  auto task = wait(loop, for_ever);
  task.start();
  io::Timer give_up(loop, [&] { loop.stop(); });
  give_up.set(Duration(20'000));
  loop.run();
  EXPECT_TRUE(task.done());
}

}  // namespace
}  // namespace weir::policy
