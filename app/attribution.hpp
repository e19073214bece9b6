#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace weir::app {

constexpr std::size_t kMaxLabels = 32;
constexpr std::size_t kMaxLabelBytes = 512;

// The JSON members that say whose run this is: `labels` from the values of --label, `machine`, and
// `pod`, `namespace` and `node` from the variables that Kubernetes' downward API sets. Throws a Failure.
std::string attribution_members(const std::vector<std::string>& labels);

}  // namespace weir::app
