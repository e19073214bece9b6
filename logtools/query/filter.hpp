#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/result.hpp"
#include "logtools/query/label_filter.hpp"
#include "logtools/reader/entry.hpp"
#include "policy/match/rule.hpp"

namespace weir::logtools {

// The filter flags as they were typed.
struct FilterFlags {
  std::optional<std::string> since, until;
  std::vector<std::string> hosts, clients, programs, events, reasons, decisions, labels, tokens;
  bool denied = false;
  bool alerts = false;
};

// A record passes if it fits each flag that was given, in any of that flag's values.
class Filter {
 public:
  static Result<Filter> parse(const FilterFlags& flags, WallTime now);

  // It must see every record, in order, to know the labels of each run.
  bool passes(const Entry& entry) const;
  bool passes_all() const { return description_.empty(); }
  std::uint64_t records_of_unknown_labels() const { return labels_.unknown(); }
  // The flags again: "--since 2h --denied".
  const std::string& description() const { return description_; }

 private:
  WallTime since_ = WallTime::min();
  WallTime until_ = WallTime::max();
  std::vector<policy::Rule> hosts_;
  std::vector<std::string> clients_, programs_, events_, reasons_, decisions_, tokens_;
  mutable LabelFilter labels_;
  bool denied_ = false;
  bool alerts_ = false;
  std::string description_;
};

}  // namespace weir::logtools
