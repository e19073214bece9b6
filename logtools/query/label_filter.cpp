#include "logtools/query/label_filter.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/label.hpp"
#include "logtools/query/wording.hpp"
#include "logtools/reader/json_scanner.hpp"

namespace weir::logtools {
namespace {

constexpr std::size_t kMaxRunIdBytes = 64;

std::map<std::string, std::string> labels_in(const Entry& entry) {
  std::map<std::string, std::string> labels;
  const auto json = entry.member("labels");
  if (JsonScanner scanner; scanner.scan(json)) {
    for (const auto& label : scanner.members()) labels.emplace(label.name, label.value);
  }
  return labels;
}

}  // namespace

Result<LabelFilter> LabelFilter::parse(const std::vector<std::string>& labels) {
  LabelFilter filter;
  for (const auto& text : labels) {
    const auto label = audit::Label::parse(text);
    if (!label) return label.error();
    filter.wanted_[label->key].insert(label->value);
  }
  return filter;
}

bool LabelFilter::fits(const Entry& entry) const {
  auto labels = labels_in(entry);
  for (const auto place : audit::kPlaceMembers) {
    if (const auto name = entry.member(place); !name.empty()) labels.emplace(place, name);
  }
  return std::ranges::all_of(wanted_, [&](const auto& wanted) {
    const auto found = labels.find(wanted.first);
    return found != labels.end() && wanted.second.contains(found->second);
  });
}

bool LabelFilter::passes(const Entry& entry) {
  if (wanted_.empty()) return true;
  auto run = runs_.find(entry.run);
  if (run == runs_.end()) {
    const bool tells = entry.kind == audit::Event::start || !entry.member("machine").empty();
    if (!tells || runs_.size() == kMaxOpenRuns || entry.run.size() > kMaxRunIdBytes) {
      ++unknown_;
      return false;
    }
    run = runs_.emplace(entry.run, fits(entry)).first;
  }
  const bool is_wanted = run->second;
  if (entry.kind == audit::Event::exit) runs_.erase(run);
  return is_wanted;
}

std::string describe_attribution(const Entry& entry) {
  std::string text;
  for (const auto place : audit::kPlaceMembers) {
    if (const auto name = entry.member(place); !name.empty())
      append_part(text, ", ", fmt::format("{} {}", place, name));
  }
  for (const auto& [key, value] : labels_in(entry)) append_part(text, ", ", fmt::format("{}={}", key, value));
  return text;
}

}  // namespace weir::logtools
