#include "launcher/files/baseline.hpp"

#include <linux/magic.h>
#include <sys/statfs.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <thread>
#include <utility>

#include "base/kernel.hpp"

namespace weir::launcher {
namespace {

// These give a file this kernel's time when it is written, linked or renamed.
constexpr std::array<std::uint32_t, 5> kLocalFileSystems = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,
                                                            BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, TMPFS_MAGIC};
constexpr int kLongestTickMs = 20;
constexpr Duration kYoungRun{100};
constexpr std::size_t kMaxMountTableBytes = 16 << 20;

std::uint64_t clock_ns(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return nanoseconds_of(time);
}

// It moves when somebody sets the clock.
std::uint64_t clock_offset_ns() {
  return clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME);
}

// The table escapes some characters, so a path is compared only up to the first of them.
bool may_hold_mounts(const std::string& top) {
  const auto table = read_at(AT_FDCWD, "/proc/self/mountinfo", kMaxMountTableBytes);
  const auto inside = top + "/";
  return !table || table->find(" " + inside.substr(0, inside.find_first_of(" \t\n\\"))) != std::string::npos;
}

bool has_exact_change_times(const std::string& top) {
  struct statfs system{};
  const auto status = status_of(top);
  // An ext4 with small inodes keeps whole seconds.
  return status && status->st_ctim.tv_nsec != 0 && ::statfs(top.c_str(), &system) == 0 &&
         std::ranges::count(kLocalFileSystems, static_cast<std::uint32_t>(system.f_type)) > 0 &&
         !may_hold_mounts(top);
}

bool is_stamped_throughout(const TreeNode& node) {
  return node.is_stamped && std::ranges::all_of(node.children, is_stamped_throughout);
}

// Of the files that did not change between the two times.
void adopt_stamps(TreeNode& folder, const TreeNode& later, std::uint64_t from_ns, std::uint64_t until_ns) {
  const bool is_same = folder.is_same_folder(later);
  for (std::size_t index = 0; index < folder.children.size(); ++index) {
    auto& child = folder.children[index];
    const auto* now = later.child(child.name, index);
    if (now == nullptr) continue;
    if (S_ISDIR(child.stamp.mode)) {
      adopt_stamps(child, *now, from_ns, until_ns);
    } else if (is_same && !child.is_stamped && now->is_stamped && !S_ISDIR(now->stamp.mode) &&
               (now->stamp.changed_ns < from_ns || now->stamp.changed_ns > until_ns)) {
      child.stamp = now->stamp;
      child.disk_bytes = now->disk_bytes;
      child.is_stamped = true;
    }
  }
}

}  // namespace

// Files get their times from the coarse clock, or from one that is ahead of it.
Baseline::Baseline(std::string top, std::size_t stamps_at_start) : top_(std::move(top)) {
  const auto began_ns = clock_ns(CLOCK_REALTIME);
  WalkOptions options;
  if (has_exact_change_times(top_))
    options = {.max_stamps = stamps_at_start, .now_ns = clock_ns(CLOCK_REALTIME_COARSE)};
  tree_ = walk_tree(top_, options);
  lacks_stamps_ = !is_stamped_throughout(tree_);
  // Until that clock ticks, a file that the user has just saved could not be told from one that the box
  // changes.
  for (int waits = 0; lacks_stamps_ && waits < kLongestTickMs && clock_ns(CLOCK_REALTIME_COARSE) <= began_ns;
       ++waits)
    std::this_thread::sleep_for(Duration(1));
  listed_ = Clock::now();
  clock_offset_ns_ = clock_offset_ns();
  listed_ns_ = clock_ns(CLOCK_REALTIME_COARSE);
}

void Baseline::catch_up() {
  if (Clock::now() - listed_ < kYoungRun || !std::exchange(lacks_stamps_, false)) return;
  // If no thread can be started, walk_again() does it.
  catching_up_ = std::async(std::launch::async | std::launch::deferred, [this] { walk_and_take_stamps(); });
}

void Baseline::complete() {
  if (lacks_stamps_) walk_again();
}

TreeNode Baseline::walk_again() {
  if (catching_up_.valid()) catching_up_.get();
  lacks_stamps_ = false;
  return walk_and_take_stamps();
}

TreeNode Baseline::walk_and_take_stamps() {
  auto now = walk_tree(top_, {.earlier = &tree_});
  const auto offset = clock_offset_ns();
  const auto set_back = clock_offset_ns_ - std::min(clock_offset_ns_, offset);
  adopt_stamps(tree_, now, listed_ns_ - std::min(listed_ns_, set_back), clock_ns(CLOCK_REALTIME) + set_back);
  return now;
}

}  // namespace weir::launcher
