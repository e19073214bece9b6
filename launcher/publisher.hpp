#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "launcher/process/messages.hpp"
#include "policy/settings.hpp"

namespace weir::launcher {

using policy::PublishedPort;

// Refuses a port of the box on which the gate listens.
Result<> check_publishable(std::uint16_t in_box, const std::vector<std::uint16_t>& host_ports);

// `--publish`: passes connections from the host's loopback to servers in the box, on a thread of its own.
class Publisher {
 public:
  static constexpr std::size_t kMaxConnections = 256;
  static constexpr std::size_t kMaxPorts = 256;

  // `sockets` must outlive it.
  explicit Publisher(const BoxChannel& sockets);
  ~Publisher();

  // Any thread may call these. A port that is published already in just this way is no error.
  Result<> add(PublishedPort port);
  // Closes the open connections, and each new one until the quarantine is lifted.
  void set_quarantined(bool is_quarantined);
  void close();

 private:
  struct State;

  const BoxChannel& sockets_;
  std::mutex mutex_;
  std::vector<PublishedPort> ports_;
  bool is_closed_ = false;
  std::atomic<bool> is_quarantined_ = false;
  std::unique_ptr<State> state_;  // made for the first port
};

}  // namespace weir::launcher
