#pragma once

#include <atomic>
#include <cstddef>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/job_queue.hpp"

namespace weir::app {

// `alerts.command`: run once for each alert, on the host, with the record as a line of JSON on its
// stdin. Runs go one at a time, and never hold up traffic.
class AlertCommand {
 public:
  static constexpr std::size_t kMaxWaiting = 64;
  // Of those, so that denials cannot crowd out alerts.
  static constexpr std::size_t kMaxWaitingDenials = 16;
  static constexpr Duration kTimeout{10'000};

  explicit AlertCommand(std::vector<std::string> words) : words_(std::move(words)) {}
  // Goes on with what is waiting, but starts no run once kTimeout is over.
  ~AlertCommand();

  void post(std::string line);

 private:
  void deliver(const std::string& line);

  std::vector<std::string> words_;
  std::atomic<Instant> give_up_at_ = Instant::max();
  std::atomic<std::size_t> dropped_ = 0;
  std::atomic<std::size_t> waiting_denials_ = 0;
  JobQueue queue_{kMaxWaiting};
};

}  // namespace weir::app
