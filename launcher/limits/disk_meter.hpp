#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "launcher/files/plan.hpp"

namespace weir::launcher {

// How much the folders of the host that a box writes to have grown. Walking them is slow, so it is
// done only when their file systems have lost enough room for the limit to be near.
class DiskMeter {
 public:
  DiskMeter(const FilePlan& plan, const std::map<std::string, std::string>& stages);

  bool has_folders() const { return !folders_.empty(); }
  // `proc` is the box's. With `insist`, the folders are walked in any case.
  std::uint64_t growth(int proc, std::uint64_t allowance, bool insist);

 private:
  struct Folder {
    std::string path;
    std::uint64_t bytes_before = 0;
    std::size_t unseen_before = 0;
    std::uint64_t free_before = 0;
    std::uint64_t free_at_last_walk = free_before;
  };

  std::vector<Folder> folders_;
  std::uint64_t growth_ = 0;
};

}  // namespace weir::launcher
