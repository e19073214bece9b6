#pragma once

#include <cstddef>
#include <set>
#include <string>

#include "audit/record.hpp"
#include "base/clock.hpp"

namespace weir::app {

// Which records go to `alerts.command`. Each costs the gate an exchange with its supervisor, so a flood of
// denials is thinned out here. For one thread at a time.
class AlertChoice {
 public:
  static constexpr std::size_t kDenialsPerSecond = 10;

  explicit AlertChoice(bool with_denials) : with_denials_(with_denials) {}

  bool wants(const audit::Record& record, Instant now);

 private:
  bool with_denials_;
  bool has_warned_ = false;
  Instant second_ends_;
  std::set<std::string> denials_;  // of this second
};

}  // namespace weir::app
