#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "base/clock.hpp"
#include "policy/tokens/key_set.hpp"

namespace weir::proxy {

// The keys that were last fetched from one issuer, and when to ask again. Shared by all threads.
class IssuerKeys {
 public:
  static constexpr Duration kRefreshInterval = std::chrono::minutes(5);
  // After a failure, and between two fetches that tokens with unknown keys have caused.
  static constexpr Duration kFetchPause = std::chrono::seconds(10);
  // While the issuer is away.
  static constexpr Duration kLongestUse = std::chrono::hours(24);
  static constexpr Duration kFetchTime = std::chrono::seconds(10);

  // Null if there are none. It stays the same object until the issuer publishes something else.
  std::shared_ptr<const policy::KeySet> keys(Instant now) const;
  bool is_being_fetched() const;

  enum class Cause { schedule, unknown_key };
  // If true, the caller, and no other, must fetch them and then call settle().
  bool begin_fetch(Cause cause, Instant now);
  // Gives the failure, unless it is the same as the last time.
  std::string settle(const Result<std::string>& document, Instant now);

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const policy::KeySet> keys_;
  std::string failure_;
  Instant fetched_at_, due_at_ = Instant::min(), next_on_demand_ = Instant::min();
  bool is_being_fetched_ = false;
};

}  // namespace weir::proxy
