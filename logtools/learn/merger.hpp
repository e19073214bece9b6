#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "logtools/learn/proposal.hpp"
#include "logtools/learn/replay.hpp"

namespace weir::logtools {

// Adds to a policy file the rules that it lacks for the traffic that passed in a log.
class Merger {
 public:
  // Of the remarks on traffic that gets no rule.
  static constexpr std::size_t kMaxRemarks = 20;

  struct Merged {
    std::string text;
    std::vector<std::string> added, warnings;  // printable
  };

  // Both throw a Failure, if the policy does not load or cannot be added to.
  Merger(std::string path, std::string bytes, const ProposalOptions& options);
  Merged merge() const;

  void add(const Entry& entry);

 private:
  std::shared_ptr<const policy::Policy> load(const std::string& bytes) const;
  void leave_out(const std::string& what, std::string_view why);
  void keep_limits(const std::string& client, std::vector<policy::Draft::Entry>& entries) const;
  void extend_list(Merged& merged, const std::string& client, const std::string& list,
                   std::vector<policy::Draft::Entry> entries) const;

  std::string path_, bytes_;
  ProposalOptions options_;
  std::shared_ptr<const policy::Policy> policy_;
  Replay replay_;
  Traffic lacking_;
  // By client: the places that the policy opens only in part, each as a rule for all of it would be written.
  std::map<std::string, std::set<std::string>> limited_;
  std::set<std::string> remarks_;
  bool has_more_remarks_ = false;
};

}  // namespace weir::logtools
