#include "proxy/store/shared_containment.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace weir::proxy {

std::optional<ContainmentChange> SharedContainment::parse(std::string_view line) {
  const auto words = split(line, ' ');
  if (words.size() < 3 || (words[0] != "quarantine" && words[0] != "release" && words[0] != "revoke"))
    return std::nullopt;
  const auto stamp = parse_decimal(words[1]);
  const auto subject = line.substr(words[0].size() + words[1].size() + 2);
  if (!stamp || *stamp > INT64_MAX || subject.empty() || subject.size() > kMaxSubjectBytes ||
      printable(subject) != subject)
    return std::nullopt;
  return ContainmentChange{std::string(words[0]), std::string(subject), *stamp};
}

bool SharedContainment::make(ContainmentChange change) {
  if (change.action == "revoke") {
    change.stamp = 0;  // nothing undoes it
  } else if (const auto known = latest_.find(key_of(change)); known != latest_.end()) {
    change.stamp = std::max(change.stamp, known->second.stamp + 1);
  }
  return merge(change, false);
}

bool SharedContainment::merge(const ContainmentChange& change, bool is_stored) {
  const auto rank = [](const ContainmentChange& one) {
    return std::pair(one.stamp, one.action != "release");
  };
  const auto key = key_of(change);
  const auto known = latest_.find(key);
  const bool is_new = known == latest_.end();
  // What the operator orders here is bounded by the supervisor, and must always take effect.
  if (is_new ? is_stored && latest_.size() >= kMaxLines : rank(change) < rank(known->second)) return false;
  const bool differs = is_new ? change.action != "release" : known->second.action != change.action;
  if (is_stored) {
    unsent_.erase(key);
  } else if (is_new || rank(known->second) < rank(change)) {
    unsent_.insert(key);
  }
  latest_[key] = change;
  return differs;
}

Containment SharedContainment::in_force() const {
  Containment all;
  for (const auto& [key, change] : latest_) {
    if (change.action != "release") (key.first ? all.revoked : all.quarantined).insert(change.subject);
  }
  return all;
}

std::vector<std::string> SharedContainment::unsent(std::size_t most) const {
  std::vector<std::string> lines;
  for (auto key = unsent_.begin(); key != unsent_.end() && lines.size() < most; ++key) {
    const auto& change = latest_.at(*key);
    lines.push_back(fmt::format("{} {} {}", change.action, change.stamp, change.subject));
  }
  return lines;
}

void SharedContainment::doubt_store() {
  for (const auto& [key, change] : latest_) unsent_.insert(key);
}

}  // namespace weir::proxy
