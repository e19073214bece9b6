#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/policy_options.hpp"
#include "launcher/publisher.hpp"

namespace weir::cli {

// A policy with the flags that shape a box added to it.
struct BoxSettings {
  policy::PolicySources sources;  // with a rule for each host port
  std::shared_ptr<const policy::Policy> policy;
  policy::FileSettings files;
  policy::EnvSettings env;
  policy::ResourceLimits limits;
  std::vector<std::uint16_t> host_ports;
  std::vector<launcher::PublishedPort> published;
};

// The flags that `run` and `probe` share. The object must outlive the parsing of the command line.
class BoxOptions {
 public:
  void add_to(Command& command);
  // Prints the policy's warnings. Throws a Failure.
  BoxSettings load() const;

 private:
  PolicyOptions policy_;
  policy::FileSettings files_;
  std::vector<std::string> env_, publish_, host_ports_;
};

}  // namespace weir::cli
