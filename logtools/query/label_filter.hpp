#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "logtools/reader/entry.hpp"

namespace weir::logtools {

// Selects whole runs by their labels, which only `start` and the first record of each later file carry.
// A run must have each key that was given, with any of that key's values.
class LabelFilter {
 public:
  // Runs that have begun and not ended.
  static constexpr std::size_t kMaxOpenRuns = 100'000;

  static Result<LabelFilter> parse(const std::vector<std::string>& labels);

  // It must see every record, in order.
  bool passes(const Entry& entry);
  // How many records did not pass because the labels of their run were not known.
  std::uint64_t unknown() const { return unknown_; }

 private:
  bool fits(const Entry& entry) const;

  std::map<std::string, std::set<std::string>> wanted_;
  std::map<std::string, bool, std::less<>> runs_;
  std::uint64_t unknown_ = 0;
};

// "machine ci-7, team=web", from a record that carries them.
std::string describe_attribution(const Entry& entry);

}  // namespace weir::logtools
