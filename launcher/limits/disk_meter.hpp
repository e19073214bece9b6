#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "launcher/files/plan.hpp"
#include "launcher/limits/write_counter.hpp"

namespace weir::launcher {

// How much a box has made the folders of the host grow. Walking them is slow, so it is done only when their
// file systems have lost enough room for the limit to be near.
//
// Others may write in a --write folder too, and no file says who wrote it. So the box is charged with all the
// growth, less any data in files beyond what its processes have written.
class DiskMeter {
 public:
  // `plan` must outlive it.
  DiskMeter(const FilePlan& plan, const std::map<std::string, std::string>& stages);

  bool has_folders() const { return !folders_.empty(); }
  // As for WriteCounter. To be `exact`, it learns the size of every file before the box can change one.
  void start(int proc, Fd init_io, bool exact);
  // `page_faults` are the box's so far. The `last` call walks the folders in any case if it is to be `exact`.
  std::uint64_t growth(std::uint64_t allowance, std::uint64_t page_faults, bool last, bool exact);

 private:
  struct Folder {
    std::string path;
    Baseline* before = nullptr;  // none for the upper layer of an overlay, which only the box writes
    std::uint64_t free_before = 0;
    std::uint64_t free_at_last_walk = free_before;
    std::uint64_t free_now = free_before;
  };

  void walk();
  std::uint64_t charge(bool last);

  std::vector<Folder> folders_;
  int proc_ = -1;
  WriteCounter counter_;
  bool counts_pages_ = true;  // whether every folder's file system feeds Counts::to_storage
  std::uint64_t page_faults_ = 0;
  std::uint64_t mapped_ = 0;  // the most that the box can have written through memory maps
  // The room that the last call found lost, beyond what the faults until then could account for.
  std::uint64_t unexplained_ = 0;
  // As of the last walk: the growth, and the part of it that is data in files.
  std::uint64_t grown_ = 0, new_data_ = 0;
};

}  // namespace weir::launcher
