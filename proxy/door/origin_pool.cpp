#include "proxy/door/origin_pool.hpp"

#include <algorithm>

#include "proxy/http/http1.hpp"
#include "proxy/http/http2.hpp"
#include "proxy/limits.hpp"

namespace weir::proxy {
namespace {

constexpr Duration kSweepInterval = std::chrono::seconds(1);

}  // namespace

class OriginPool::ReturningLeg final : public Http1OriginLeg {
 public:
  ReturningLeg(OriginPool& pool, Key key, const Endpoint& endpoint, std::unique_ptr<Channel> channel,
               bool reused)
      : Http1OriginLeg(std::move(channel), reused), pool_(pool), key_(std::move(key)), endpoint_(endpoint) {}

  ~ReturningLeg() override {
    if (auto channel = take_reusable()) pool_.park(key_, endpoint_, std::move(channel));
  }

 private:
  OriginPool& pool_;
  Key key_;
  Endpoint endpoint_;
};

std::size_t OriginPool::KeyHash::operator()(const Key& key) const {
  return key.host.name() != nullptr ? std::hash<policy::Hostname>()(*key.host.name())
                                    : std::hash<IpAddress>()(*key.host.address());
}

OriginPool::OriginPool(io::Loop& loop, std::size_t capacity)
    : capacity_(capacity), sweeper_(loop, [this] { sweep(); }) {}
OriginPool::~OriginPool() = default;

OriginPool::Lease OriginPool::take(const Key& key, std::span<const Endpoint> cleared,
                                   const Request& request) {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return {};
  const auto now = Clock::now();
  auto& entries = found->second;
  for (auto entry = entries.end(); entry != entries.begin();) {
    const auto endpoint = (--entry)->endpoint;
    if (std::find(cleared.begin(), cleared.end(), endpoint) == cleared.end()) continue;
    if (entry->http2) {
      if (!request.upgrade.empty() || !entry->http2->session().can_open_stream()) continue;
      entry->last_used = now;
      return {std::make_unique<Http2OriginLeg>(entry->http2, true), endpoint};
    }
    if (!request.is_repeatable() && now - entry->last_used > limits::kPoolIdleWithoutRetry) continue;
    auto channel = std::move(entry->http1);
    entry = entries.erase(entry);
    --size_;
    if (!channel->socket().stirred()) {
      return {std::make_unique<ReturningLeg>(*this, key, endpoint, std::move(channel), true), endpoint};
    }
  }
  return {};
}

OriginPool::Lease OriginPool::adopt(const Key& key, const Endpoint& endpoint,
                                    std::unique_ptr<Channel> channel, HttpVersion version) {
  if (version == HttpVersion::http1) {
    return {std::make_unique<ReturningLeg>(*this, key, endpoint, std::move(channel), false), endpoint};
  }
  auto origin = std::make_shared<Http2Origin>(std::move(channel));
  add(key, {endpoint, Clock::now(), nullptr, origin});
  return {std::make_unique<Http2OriginLeg>(std::move(origin), false), endpoint};
}

void OriginPool::park(const Key& key, const Endpoint& endpoint, std::unique_ptr<Channel> channel) {
  channel->socket().watch();
  add(key, {endpoint, Clock::now(), std::move(channel), nullptr});
}

void OriginPool::drop_accounts_before(std::uint64_t serial) {
  if (std::exchange(first_account_, serial) == serial) return;
  std::erase_if(entries_, [&](const auto& item) {
    if (item.first.account < serial) size_ -= item.second.size();
    return item.first.account < serial;
  });
}

// So that connections which nobody asks for again do not keep the others out.
void OriginPool::drop_oldest() {
  std::vector<Entry>* oldest = nullptr;
  for (auto& [key, entries] : entries_) {
    if (!entries.empty() && (oldest == nullptr || entries.front().last_used < oldest->front().last_used))
      oldest = &entries;
  }
  if (oldest == nullptr) return;
  oldest->erase(oldest->begin());
  --size_;
}

void OriginPool::add(const Key& key, Entry entry) {
  if (key.account < first_account_) return;
  if (size_ >= capacity_) drop_oldest();
  entries_[key].push_back(std::move(entry));
  ++size_;
  if (!sweeper_.is_set()) sweeper_.set(kSweepInterval);
}

void OriginPool::sweep() {
  const auto now = Clock::now();
  for (auto& [key, entries] : entries_) {
    for (auto& entry : entries) {
      if (entry.http2 && entry.http2->session().open_streams() > 0) entry.last_used = now;
    }
    size_ -= std::erase_if(entries, [&](const Entry& entry) {
      const bool dead = entry.http2 ? entry.http2->session().is_over() : entry.http1->socket().stirred();
      return dead || now - entry.last_used > limits::kPoolIdle;
    });
  }
  std::erase_if(entries_, [](const auto& item) { return item.second.empty(); });
  if (!entries_.empty()) sweeper_.set(kSweepInterval);
}

}  // namespace weir::proxy
