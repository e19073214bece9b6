#include "dns/cache.hpp"

namespace weir::dns {
namespace {

// The nodes, strings and control blocks behind one item, roughly.
constexpr std::size_t kOverheadBytes = 64;

std::size_t size_of(const Question& question, const Answer& answer) {
  std::size_t bytes = sizeof answer + 4 * kOverheadBytes + question.name.size() + answer.error.size() +
                      answer.addresses.size() * sizeof(IpAddress);
  for (const auto& alias : answer.aliases) bytes += kOverheadBytes + alias.text().size();
  for (const auto& record : answer.records) bytes += kOverheadBytes + record.size();
  return bytes;
}

}  // namespace

SharedAnswer Cache::find(std::string_view name, std::uint16_t type, Instant now) {
  const std::lock_guard lock(mutex_);
  const auto found = index_.find({name, type});
  if (found == index_.end()) return nullptr;
  const auto entry = found->second;
  if (entry->answer->expires <= now) {
    erase(entry);
    return nullptr;
  }
  entries_.splice(entries_.begin(), entries_, entry);
  return entry->answer;
}

void Cache::store(const Question& question, const SharedAnswer& answer) {
  if (!answer->is_definite()) return;
  const std::lock_guard lock(mutex_);
  if (const auto old = index_.find({question.name, question.type}); old != index_.end()) erase(old->second);
  const auto& entry = entries_.emplace_front(Entry{question, answer, size_of(question, *answer)});
  index_.emplace(Key{entry.question.name, question.type}, entries_.begin());
  bytes_ += entry.bytes;
  while (bytes_ > max_bytes_) erase(std::prev(entries_.end()));
}

bool Cache::begin(const Question& question, Listener& listener) {
  const std::lock_guard lock(mutex_);
  const auto [asked, is_first] = upstream_.try_emplace(question);
  if (!is_first) asked->second.push_back(&listener);
  return is_first;
}

void Cache::finish(const Question& question, const SharedAnswer& answer) {
  store(question, answer);
  const std::lock_guard lock(mutex_);
  const auto asked = upstream_.extract(question);
  for (auto* listener : asked.mapped()) listener->answered(question, answer);
}

void Cache::forget(Listener& listener) {
  const std::lock_guard lock(mutex_);
  for (auto& asked : upstream_) std::erase(asked.second, &listener);
}

void Cache::erase(std::list<Entry>::iterator entry) {
  bytes_ -= entry->bytes;
  index_.erase({entry->question.name, entry->question.type});
  entries_.erase(entry);
}

}  // namespace weir::dns
