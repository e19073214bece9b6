#include "cli/run_options.hpp"

#include "app/attribution.hpp"
#include "base/diagnostics.hpp"

namespace weir::cli {

void RunOptions::add_to(Command& command) {
  box_.add_to(command);
  command.options.insert(
      command.options.end(),
      {{"--continue", &request_.continues, "", "Start from what the last run staged in the overlay"},
       {"--sanitize", &request_.sanitize, "", "Make the output fit to hand to a model"},
       {"--fail-on", &request_.fail_on, "WHAT",
        "Exit with 123 if the command succeeds, but there is one of: denied, alert, finding"},
       {"--ask-key", &request_.ask_key, "KEY", "Opens the prompt (default $WEIR_ASK_KEY, else ctrl-])"},
       {"--log", &request_.log, "FILE", "The audit log (default: under $XDG_STATE_HOME/weir)"},
       {"--label", &labels_, "KEY=VALUE", "Mark the run in its log, for weir log --label"},
       {"--receipt", &request_.receipt, "FILE", "Write what the run did here, as JSON"},
       {"-q,--quiet", &quiet_, "", "Print no denials and no summary"}});
}

app::RunRequest RunOptions::load(const BoxOptions::AddSources& add_sources) const {
  if (quiet_) diagnostics::be_quiet();
  auto request = request_;
  request.attribution = app::attribution_members(labels_);
  request.settings = box_.load(add_sources);
  return request;
}

}  // namespace weir::cli
