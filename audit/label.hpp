#pragma once

#include <array>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace weir::audit {

// The members beside `labels` that say where a run took place.
constexpr std::array<std::string_view, 4> kPlaceMembers = {"machine", "pod", "namespace", "node"};

// A value of --label, whether it marks a run or selects one.
struct Label {
  std::string key, value;

  static Result<Label> parse(std::string_view text);
};

}  // namespace weir::audit
