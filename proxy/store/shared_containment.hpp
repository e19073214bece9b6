#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/options.hpp"

namespace weir::proxy {

// What one gate knows of its fleet's quarantines and revocations. The store keeps a list of changes, each a
// line "ACTION STAMP SUBJECT". For one subject the highest stamp wins, so gates agree in whatever order the
// lines come, and any of them can fill a store again that has lost some.
class SharedContainment {
 public:
  static constexpr std::size_t kMaxLines = 200'000, kMaxSubjectBytes = 256;

  // None unless it is well-formed.
  static std::optional<ContainmentChange> parse(std::string_view line);

  // Each gives whether anything is different now. A change that is made here outranks all that are known.
  bool make(ContainmentChange change);
  bool merge(const ContainmentChange& change, bool is_stored);

  Containment in_force() const;
  // The lines that the store has not been seen to have.
  std::vector<std::string> unsent(std::size_t most) const;
  bool is_stored(const ContainmentChange& change) const { return !unsent_.contains(key_of(change)); }
  void doubt_store();

 private:
  using Key = std::pair<bool, std::string>;  // whether it is a token, and the subject
  static Key key_of(const ContainmentChange& change) { return {change.action == "revoke", change.subject}; }

  std::map<Key, ContainmentChange> latest_;
  std::set<Key> unsent_;
};

}  // namespace weir::proxy
