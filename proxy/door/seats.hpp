#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

namespace weir::proxy {

// Shares the gate's sockets out, so that no party can take them all: one that holds three times as many
// as are left gets no more. Safe to use from every thread.
class Seats {
  struct Party;

 public:
  // One socket, counted for as long as this lasts.
  class Seat {
   public:
    Seat() = default;
    Seat(Seat&&) noexcept = default;
    Seat& operator=(Seat other) noexcept {
      party_.swap(other.party_);
      return *this;
    }
    ~Seat();

    Seat another() const { return Seat(party_); }
    bool belongs_to(const std::string& party) const;
    // Its party has more than its share, and should give this one up.
    bool is_one_too_many() const;

   private:
    friend class Seats;
    explicit Seat(std::shared_ptr<Party> party);

    std::shared_ptr<Party> party_;
  };

  explicit Seats(std::size_t total) : total_(total) {}

  Seat take(const std::string& party);

 private:
  const std::size_t total_;
  std::atomic<std::size_t> taken_ = 0;
  std::mutex mutex_;
  std::unordered_map<std::string, std::weak_ptr<Party>> parties_;
};

}  // namespace weir::proxy
