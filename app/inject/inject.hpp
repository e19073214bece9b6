#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weir::app {

struct InjectOptions {
  std::optional<std::string> image;
  // Names of ConfigMaps and Secrets.
  std::optional<std::string> policy, trust;
  std::optional<std::string> ca, secrets, signing_key;
  // The user of containers that name none.
  std::optional<std::string> run_as;
  std::vector<std::string> serve_flags;
};

struct Injected {
  std::string manifests;
  // What was changed in the workloads' own containers, and what is left for the user to do.
  std::vector<std::string> notes;
};

// Gives each workload the sidecar, in place of any that it has. Throws a Failure, with the cure, if a
// container could get around the sidecar or a pod would be left without one.
Injected inject(std::string_view manifests, const InjectOptions& options);

}  // namespace weir::app
