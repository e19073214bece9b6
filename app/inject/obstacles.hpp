#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "app/inject/inject.hpp"
#include "app/inject/manifest.hpp"

namespace weir::app {

// The keys of a pod's spec that list containers.
constexpr std::array kContainerLists = {"initContainers", "containers", "ephemeralContainers"};

// The number of a user whose traffic the sidecar captures.
bool is_captured_user(std::string_view text);

// What would defeat the sidecar in a pod that does not have it yet, each with its line and its cure.
// packaging/kubernetes/sidecar/admission.yaml has the cluster refuse the same ways around the capture.
std::vector<std::string> obstacles_to_sidecar(const manifest::Node& spec, const InjectOptions& options);

}  // namespace weir::app
