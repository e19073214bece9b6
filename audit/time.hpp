#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.hpp"

namespace weir::audit {

// A record's time: 2026-03-14T09:15:02.000123Z. Its width is fixed, so text order is time order.
class Timestamp {
 public:
  static constexpr std::size_t kSize = 27;

  explicit Timestamp(WallTime time);
  std::string_view text() const { return {text_.data(), text_.size()}; }

  // Takes that one form only.
  static std::optional<WallTime> parse(std::string_view text);

 private:
  std::array<char, kSize> text_;
};

}  // namespace weir::audit
