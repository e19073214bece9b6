#include "base/seats.hpp"

#include <algorithm>

namespace weir {

std::string party_of(std::string_view client_name, const IpAddress& source) {
  if (!client_name.empty()) return std::string("n").append(client_name);
  return std::string("a").append(source.wire().substr(0, 8));
}

// Each of its seats owns it, so the count of owners is the count of its seats.
struct Seats::Party {
  Party(Seats& owner, std::string its_name) : seats(owner), name(std::move(its_name)) {}
  Party(const Party&) = delete;
  ~Party() {
    const std::lock_guard lock(seats.mutex_);
    // Another thread may have begun the party anew meanwhile.
    const auto found = seats.parties_.find(name);
    if (found != seats.parties_.end() && found->second.expired()) seats.parties_.erase(found);
  }

  Seats& seats;
  const std::string name;
};

Seats::Seat::Seat(std::shared_ptr<Party> party) : party_(std::move(party)) {
  party_->seats.taken_.fetch_add(1, std::memory_order_relaxed);
}

Seats::Seat::~Seat() {
  if (party_) party_->seats.taken_.fetch_sub(1, std::memory_order_relaxed);
}

const std::string& Seats::Seat::party() const {
  return party_->name;
}

bool Seats::Seat::belongs_to(const std::string& party) const {
  return party_ && party_->name == party;
}

bool Seats::Seat::is_one_too_many() const {
  const auto& seats = party_->seats;
  const auto left = seats.total_ - std::min(seats.total_, seats.taken_.load(std::memory_order_relaxed));
  return static_cast<std::size_t>(party_.use_count()) > kSeatsHeldForEachLeft * left;
}

Seats::Seat Seats::take(const std::string& party) {
  const std::lock_guard lock(mutex_);
  auto& known = parties_[party];
  auto found = known.lock();
  if (!found) known = found = std::make_shared<Party>(*this, party);
  return Seat(std::move(found));
}

}  // namespace weir
