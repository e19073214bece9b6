#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "dns/answer.hpp"

namespace weir::dns {

// A larger hosts file is ignored, with a warning.
constexpr std::size_t kMaxHostsFileBytes = 16 * 1024 * 1024;
constexpr std::chrono::seconds kLocalTtl{5};

// Names that no resolver is asked for: localhost (RFC 6761 section 6.3), and those in a hosts file.
// c-ares would read the whole file for each question, and give only a name's first line.
class LocalNames {
 public:
  // With an empty path, localhost alone.
  explicit LocalNames(std::string hosts_path) : path_(std::move(hosts_path)) {}

  std::optional<Answer> find(const Question& question, Instant now);

 private:
  struct Entry {
    std::string name;
    IpAddress address;
  };

  void read_if_changed();

  std::string path_;
  std::string version_;
  std::vector<Entry> entries_;  // sorted by name
};

}  // namespace weir::dns
