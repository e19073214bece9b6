#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>
#include <random>

#include "base/io/deadline.hpp"
#include "base/io/socket.hpp"
#include "base/io/task_set.hpp"

namespace weir::io {
namespace {

class Io : public testing::Test {
 protected:
  Io() {
    std::array<int, 2> pair{};
    EXPECT_EQ(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair.data()), 0);
    near = Socket(loop, Fd(pair[0]));
    far = Socket(loop, Fd(pair[1]));
  }

  void run(Task<> task) {
    auto whole = then_stop(std::move(task));
    whole.start();
    loop.run();
  }

  Loop loop;
  Socket near;
  Socket far;

 private:
  Task<> then_stop(Task<> task) {
    co_await task;
    loop.stop();
  }
};

Task<std::string> read_some(Socket& socket) {
  std::string text(16, '\0');
  for (;;) {
    const auto result = socket.receive(text);
    if (!result.would_block()) co_return text.substr(0, result.size);
    co_await socket.readable();
  }
}

Task<> time_out_then_read(Loop& loop, Socket& near, Socket& far) {
  Deadline deadline(loop);
  deadline.set(Duration(5));
  const auto nothing = co_await deadline.run(read_some(near));
  EXPECT_FALSE(nothing);
  far.send("late");
  deadline.set(Duration(5000));
  const auto text = co_await deadline.run(read_some(near));
  EXPECT_EQ(text, "late");
}

TEST_F(Io, AReadThatTimedOutLeavesTheSocketUsable) {
  run(time_out_then_read(loop, near, far));
}

Task<int> one() {
  co_return 1;
}

Task<> count_to(int limit, int& count) {
  while (count < limit) count += co_await one();
}

TEST_F(Io, TasksThatFinishAtOnceDoNotGrowTheStack) {
  int count = 0;
  run(count_to(300'000, count));
  EXPECT_EQ(count, 300'000);
}

Task<> hold_until(Signal& signal, std::shared_ptr<int> counter) {  // NOLINT(*-value-param)
  co_await signal.wait();
  ++*counter;
}

TEST_F(Io, ACancelledTaskIsFreedAndNeverResumed) {
  Signal signal(loop);
  const auto counter = std::make_shared<int>(0);
  TaskSet kept;
  TaskSet cancelled;
  kept.add(hold_until(signal, counter));
  cancelled.add(hold_until(signal, counter));
  signal.notify();
  cancelled.clear();
  run(sleep_for(loop, Duration(1)));
  EXPECT_EQ(*counter, 1);
  EXPECT_EQ(counter.use_count(), 1);
  EXPECT_EQ(kept.size(), 0U);
}

TEST_F(Io, TimersFireInOrderHoweverTheyWereMoved) {
  std::mt19937 random(7);
  const auto start = Clock::now();
  std::vector<Instant> times(200);
  std::vector<Instant> fired;
  std::vector<std::unique_ptr<Timer>> timers;
  timers.reserve(times.size());
  for (auto& time : times) timers.push_back(std::make_unique<Timer>(loop, [&] { fired.push_back(time); }));
  for (std::size_t i = 0; i < 3 * times.size(); ++i) {
    times[i % times.size()] = start + std::chrono::microseconds(20'000 - 7000 * (i / times.size())) -
                              std::chrono::microseconds(random() % 5000);
    timers[i % times.size()]->set(times[i % times.size()]);
  }
  for (std::size_t i = 0; i < times.size(); i += 4) timers[i]->cancel();
  timers[1]->set(std::chrono::hours(1));
  run(sleep_for(loop, Duration(30)));
  EXPECT_EQ(fired.size(), 149U);
  EXPECT_TRUE(std::is_sorted(fired.begin(), fired.end()));
}

}  // namespace
}  // namespace weir::io
