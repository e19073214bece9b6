#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "app/export/messages.hpp"

namespace weir::app {

// Hands requests to a collector through a confined process, and tries again as OTLP prescribes.
class Delivery {
 public:
  // `pause` waits before another attempt. It is told for how long they have failed, and gives up with false.
  using Pause = std::function<bool(Duration pause, Duration failing_for)>;

  Delivery(Collector collector, Pause pause) : collector_(std::move(collector)), pause_(std::move(pause)) {}
  Delivery(const Delivery&) = delete;
  ~Delivery() { end_poster(); }

  // Returns once the collector has the request, with the number of records in it that it has rejected.
  Result<std::uint64_t> deliver(const std::string& body);

  static Duration pause_after(std::uint64_t earlier_failures, std::uint64_t retry_after_seconds);

 private:
  PostAnswer attempt(const std::string& body);
  Result<PosterSetup> read_setup() const;
  void end_poster();

  Collector collector_;
  Pause pause_;
  PosterChannel channel_;
  pid_t poster_ = 0;
  bool has_told_of_confinement_ = false;
};

}  // namespace weir::app
