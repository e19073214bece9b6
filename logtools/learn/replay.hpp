#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "logtools/learn/attempt.hpp"

namespace weir::logtools {

// Judges a log's decisions again under a policy, with no use of the network.
class Replay {
 public:
  // More distinct changes than this are counted, and not listed.
  static constexpr std::size_t kMaxChanges = 10'000;

  struct Totals {
    std::uint64_t judged = 0;
    std::uint64_t changed = 0;
    std::uint64_t unlisted = 0;
    // Was would-deny, and is allow: it passes as before.
    std::uint64_t confirmed = 0;
    // Refused for what no policy decides alone, such as a malformed request or a spent budget.
    std::uint64_t skipped = 0;
  };

  explicit Replay(const policy::Policy& policy) : policy_(policy) {}

  void add(const Entry& entry);
  // One attempt, without counting it. `client` is null for one that the policy does not know.
  policy::Verdict judge(const policy::Client* client, const LoggedAttempt& attempt);

  const Totals& totals() const { return totals_; }
  // Printable lines, each with the number of attempts that it stands for.
  const std::map<std::string, std::uint64_t>& changes() const { return changes_; }
  // The hosts and ports where the policy judges requests that the log does not show.
  std::set<std::string> unseen() const;
  // The places where a content rule or a `query` option needs more of a request than the log shows.
  const std::set<std::string>& unread() const { return unread_; }

 private:
  void compare(const Entry& entry, policy::Decision logged, const policy::Verdict& verdict,
               const std::string& what);

  const policy::Policy& policy_;
  Totals totals_;
  std::map<std::string, std::uint64_t> changes_;
  // Whether a request to each inspected place has been seen.
  std::map<std::string, bool> inspected_;
  std::set<std::string> unread_;
  // The clients that have met a `follow_redirects` host.
  std::set<const policy::Client*> redirected_;
};

}  // namespace weir::logtools
