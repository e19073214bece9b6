#pragma once

#include <memory>

#include "cli/command.hpp"
#include "policy/policy.hpp"

namespace weir::cli {

// The flags that make a policy. The object must outlive the parsing of the command line.
class PolicyOptions {
 public:
  // -p, --allow, --deny and --mode.
  void add_to(Command& command);
  // --secret and --limit.
  void add_run_options_to(Command& command);

  // The flags, and $WEIR_POLICY where -p is not given.
  policy::PolicySources sources() const;
  // Prints the policy's warnings. A bad policy is thrown as a Failure.
  std::shared_ptr<const policy::Policy> load() const;

 private:
  policy::PolicySources sources_;
};

}  // namespace weir::cli
