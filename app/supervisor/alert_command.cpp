#include "app/supervisor/alert_command.hpp"

#include <fmt/core.h>

#include "base/command.hpp"
#include "base/diagnostics.hpp"

namespace weir::app {

void AlertCommand::post(std::string line) {
  // Inside a JSON string these quotes would be escaped.
  const bool is_denial =
      line.find(R"(,"decision":")") != line.npos && line.find(R"(,"alert":true)") == line.npos;
  const auto job = [this, is_denial, input = std::move(line)] {
    if (is_denial) --waiting_denials_;
    deliver(input);
  };
  const bool has_room = !is_denial || ++waiting_denials_ <= kMaxWaitingDenials;
  if (has_room && queue_.post(job)) return;
  if (is_denial) --waiting_denials_;
  ++dropped_;
}

AlertCommand::~AlertCommand() {
  give_up_at_ = Clock::now() + kTimeout;
  queue_.finish();
  if (dropped_ == 0) return;
  diagnostics::warn(
      fmt::format("alerts.command was too slow for {} alerts; they are in the log", dropped_.load()));
}

void AlertCommand::deliver(const std::string& line) {
  if (Clock::now() > give_up_at_.load()) {
    ++dropped_;
  } else if (const auto ran = run_command(words_, line); !ran) {
    diagnostics::warn("alerts.command: " + ran.error().message);
  }
}

}  // namespace weir::app
