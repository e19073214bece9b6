#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "dns/answer.hpp"

namespace weir::dns {

constexpr std::size_t kMaxCacheBytes = 8 * 1024 * 1024;

// The answers that have not expired, and the questions that are upstream now. One is shared by all
// the threads of a gate, and outlives their resolvers.
class Cache {
 public:
  // Told of an answer on the thread that got it, with the cache locked.
  class Listener {
   public:
    virtual void answered(const Question& question, SharedAnswer answer) = 0;

   protected:
    ~Listener() = default;
  };

  explicit Cache(std::size_t max_bytes = kMaxCacheBytes) : max_bytes_(max_bytes) {}

  // Null if there is none.
  SharedAnswer find(std::string_view name, std::uint16_t type, Instant now);
  // Keeps a definite answer until it expires or is the least recently used.
  void store(const Question& question, const SharedAnswer& answer);

  // True if the caller is the first to ask, and so must go upstream and then call finish().
  // Otherwise `listener` will be told.
  bool begin(const Question& question, Listener& listener);
  void finish(const Question& question, const SharedAnswer& answer);
  void forget(Listener& listener);

 private:
  struct Entry {
    Question question;
    SharedAnswer answer;
    std::size_t bytes = 0;
  };
  // Points into an Entry, so that a look-up needs no string of its own.
  using Key = std::pair<std::string_view, std::uint16_t>;
  struct KeyHash {
    std::size_t operator()(const Key& key) const {
      return std::hash<std::string_view>()(key.first) + key.second;
    }
  };

  void erase(std::list<Entry>::iterator entry);

  std::mutex mutex_;
  std::size_t max_bytes_;
  std::size_t bytes_ = 0;
  std::list<Entry> entries_;  // the most recently used first
  std::unordered_map<Key, std::list<Entry>::iterator, KeyHash> index_;
  std::map<Question, std::vector<Listener*>> upstream_;
};

}  // namespace weir::dns
