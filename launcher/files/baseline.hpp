#pragma once

#include <cstddef>
#include <cstdint>
#include <future>
#include <string>

#include "base/clock.hpp"
#include "launcher/files/walk.hpp"

namespace weir::launcher {

// What a folder held before a run.
//
// The guards need only the names, and most of a walk's time goes into the stamps. So in a large folder those
// are taken later. That is sound because a box cannot touch a file without moving its change time: a file
// that is older than the listing, in the very folder that was listed, is still as it was then. Any other
// file keeps no stamp, so it counts as changed, and as having taken no room.
class Baseline {
 public:
  static constexpr std::size_t kStampsAtStart = 2000;

  // It takes every stamp at once where change times come from another clock than this machine's.
  explicit Baseline(std::string top, std::size_t stamps_at_start = kStampsAtStart);

  // Until walk_again() has returned, stamps may be missing, and one thread may be adding them.
  const TreeNode& tree() const { return tree_; }

  // For a run to call now and then. It gets the stamps in the background, unless the run is so young that
  // the walk at its end may yet do that too.
  void catch_up();
  // Gets the stamps at once.
  void complete();
  // What the folder holds now.
  TreeNode walk_again();

 private:
  TreeNode walk_and_take_stamps();

  std::string top_;
  TreeNode tree_;
  bool lacks_stamps_ = false;
  Instant listed_;
  std::uint64_t listed_ns_ = 0, clock_offset_ns_ = 0;
  std::future<void> catching_up_;  // last, since its destructor waits
};

}  // namespace weir::launcher
