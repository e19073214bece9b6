#include "dns/answer_memory.hpp"

namespace weir::dns {

void AnswerMemory::remember(const IpAddress& client, const IpAddress& address, const policy::Hostname& name) {
  const Key key{client, address};
  const std::lock_guard lock(mutex_);
  if (const auto known = index_.find(key); known != index_.end()) {
    known->second->second = name;
    entries_.splice(entries_.begin(), entries_, known->second);
    return;
  }
  entries_.emplace_front(key, name);
  index_.emplace(key, entries_.begin());
  if (entries_.size() > capacity_) {
    index_.erase(entries_.back().first);
    entries_.pop_back();
  }
}

std::optional<policy::Hostname> AnswerMemory::name_for(const IpAddress& client, const IpAddress& address) {
  const std::lock_guard lock(mutex_);
  const auto known = index_.find({client, address});
  if (known == index_.end()) return std::nullopt;
  entries_.splice(entries_.begin(), entries_, known->second);
  return known->second->second;
}

}  // namespace weir::dns
