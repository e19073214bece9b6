#include "proxy/admission/issuer_keys.hpp"

#include <utility>

namespace weir::proxy {

std::shared_ptr<const policy::KeySet> IssuerKeys::keys(Instant now) const {
  const std::lock_guard lock(mutex_);
  return now - fetched_at_ < kLongestUse ? keys_ : nullptr;
}

bool IssuerKeys::is_being_fetched() const {
  const std::lock_guard lock(mutex_);
  return is_being_fetched_;
}

bool IssuerKeys::begin_fetch(Cause cause, Instant now) {
  const std::lock_guard lock(mutex_);
  const bool is_due = now >= due_at_;
  if (is_being_fetched_ || (!is_due && (cause == Cause::schedule || now < next_on_demand_))) return false;
  is_being_fetched_ = true;
  if (!is_due) next_on_demand_ = Instant::max();
  return true;
}

std::string IssuerKeys::settle(const Result<std::string>& document, Instant now) {
  auto parsed = document ? policy::KeySet::parse(*document) : document.error();
  const std::lock_guard lock(mutex_);
  is_being_fetched_ = false;
  // The pause counts from the end, or tokens would wait for a silent issuer without a break.
  if (next_on_demand_ == Instant::max() || !parsed) next_on_demand_ = now + kFetchPause;
  due_at_ = now + (parsed ? kRefreshInterval : kFetchPause);
  std::string failure;
  if (!parsed) {
    failure = parsed.error().message;
  } else {
    // An issuer that has withdrawn all of its keys is believed.
    if (parsed->empty()) failure = "it has no key for RS256, ES256 or EdDSA";
    if (!keys_ || keys_->digest() != parsed->digest())
      keys_ = std::make_shared<const policy::KeySet>(std::move(*parsed));
    fetched_at_ = now;
  }
  return std::exchange(failure_, failure) == failure ? "" : failure;
}

}  // namespace weir::proxy
