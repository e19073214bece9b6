#include "app/gate/alert_choice.hpp"

#include <fmt/core.h>

#include <chrono>
#include <utility>

#include "base/diagnostics.hpp"

namespace weir::app {

bool AlertChoice::wants(const audit::Record& record, Instant now) {
  if (record.is_alert() || record.event == audit::Event::question) return true;
  if (!with_denials_ || record.quiet || !record.decision || record.decision == policy::Decision::allow)
    return false;
  if (now >= second_ends_) {
    denials_.clear();
    second_ends_ = now + std::chrono::seconds(1);
  }
  auto key = fmt::format("{} {} {} {}", record.client, record.host, record.port, record.detail);
  if (denials_.size() < kDenialsPerSecond) return denials_.insert(std::move(key)).second;
  if (!denials_.contains(key) && !std::exchange(has_warned_, true)) {
    diagnostics::warn(
        fmt::format("alerts.command gets at most {} denials a second; the others are only in the log",
                    kDenialsPerSecond));
  }
  return false;
}

}  // namespace weir::app
