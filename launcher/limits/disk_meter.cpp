#include "launcher/limits/disk_meter.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "base/kernel.hpp"
#include "launcher/files/baseline.hpp"
#include "launcher/limits/census.hpp"

namespace weir::launcher {
namespace {

// These count each page that a process makes dirty. tmpfs and ZFS, for two, do not.
constexpr std::array<std::uint32_t, 4> kCountingFileSystems = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,
                                                               BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC};

struct DeviceUsage {
  std::uint64_t seen = 0, lost = 0;
};

struct statfs file_system_of(const std::string& path) {
  struct statfs usage{};
  ::statfs(path.c_str(), &usage);
  return usage;
}

std::uint64_t free_bytes(const std::string& path) {
  const auto usage = file_system_of(path);
  return usage.f_bfree * static_cast<std::uint64_t>(usage.f_bsize);
}

std::uint64_t excess(std::uint64_t value, std::uint64_t over) {
  return value - std::min(value, over);
}

std::uint64_t in_whole_pages(std::uint64_t bytes) {
  const auto page = static_cast<std::uint64_t>(::getpagesize());
  return (bytes + page - 1) / page * page;
}

// What has been written behind the old end of each file, up to a hole. Room that fallocate(2) has only
// reserved is in nobody's count of writes, and shows as a hole. Files go by inode, so that a new name makes
// no new data.
std::uint64_t new_data(const std::string& top, const Tree& before, const Tree& now) {
  std::unordered_map<std::uint64_t, std::uint64_t> sizes;
  for (const auto& [path, stamp] : before.entries) sizes[stamp.inode] = stamp.size;
  const auto folder = open_at(AT_FDCWD, top, O_PATH | O_DIRECTORY);
  std::uint64_t total = 0;
  for (const auto& [path, stamp] : now.entries) {
    const auto old_size = std::exchange(sizes[stamp.inode], stamp.size);
    if (!S_ISREG(stamp.mode) || stamp.size <= old_size) continue;
    const auto file = open_beneath(folder.get(), path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    const auto end = ::lseek(file.get(), static_cast<off_t>(old_size), SEEK_HOLE);
    if (end > 0)
      total += excess(in_whole_pages(std::min(static_cast<std::uint64_t>(end), stamp.size)),
                      in_whole_pages(old_size));
  }
  return total;
}

}  // namespace

DiskMeter::DiskMeter(const FilePlan& plan, const std::map<std::string, std::string>& stages) {
  for (const auto& [path, baseline] : plan.before) {
    const auto stage = stages.find(path);
    if (stage != stages.end()) {
      folders_.push_back({stage->second + "/upper", nullptr, free_bytes(stage->second)});
    } else if (!plan.is_inside_written_folder(path)) {
      folders_.push_back({path, baseline.get(), free_bytes(path)});
      const auto type = static_cast<std::uint32_t>(file_system_of(path).f_type);
      counts_pages_ = counts_pages_ && std::ranges::count(kCountingFileSystems, type) > 0;
    }
  }
}

void DiskMeter::start(int proc, Fd init_io, bool exact) {
  proc_ = proc;
  if (has_folders()) counter_.start(proc, std::move(init_io));
  for (const auto& folder : folders_) {
    if (exact && folder.before != nullptr) folder.before->complete();
  }
}

std::uint64_t DiskMeter::growth(std::uint64_t allowance, std::uint64_t page_faults, bool last, bool exact) {
  if (folders_.empty()) return 0;
  std::uint64_t lost_since_walk = 0, lost_just_now = 0;
  for (auto& folder : folders_) {
    if (!last && folder.before != nullptr) folder.before->catch_up();
    const auto earlier = std::exchange(folder.free_now, free_bytes(folder.path));
    lost_just_now += excess(earlier, folder.free_now);
    lost_since_walk += excess(folder.free_at_last_walk, folder.free_now);
  }
  // Each page that is written through a map takes a fault. Most faults are for other memory.
  const auto new_faults = excess(page_faults, std::exchange(page_faults_, page_faults));
  // The faults were counted before the free room was, so they may belong to what the last call found lost.
  const auto lost = lost_just_now + unexplained_;
  const auto explained = std::min(lost, new_faults * static_cast<std::uint64_t>(::getpagesize()));
  mapped_ += explained;
  unexplained_ = std::min(lost - explained, lost_just_now);

  const auto charged = charge(last);
  if (charged + lost_since_walk < allowance && !(last && exact)) return charged;
  walk();
  return charge(last);
}

std::uint64_t DiskMeter::charge(bool last) {
  // A hostile box can keep writes out of the count, so it gets no benefit of the doubt on a disk that is
  // filling.
  const auto is_filling = [](const Folder& folder) { return folder.free_now < folder.free_before / 2; };
  const auto counts =
      new_data_ > 0 && std::ranges::none_of(folders_, is_filling) ? counter_.count(last) : std::nullopt;
  if (!counts) return grown_;
  const auto written =
      counts_pages_ ? counts->to_storage : std::max(counts->to_storage, counts->by_calls + mapped_);
  return std::min(grown_, written + excess(grown_, new_data_));
}

void DiskMeter::walk() {
  auto nameless = find_nameless_files(proc_);
  std::map<dev_t, DeviceUsage> devices;
  grown_ = new_data_ = 0;
  for (auto& folder : folders_) {
    folder.free_at_last_walk = free_bytes(folder.path);
    const auto tree =
        folder.before != nullptr ? flatten(folder.before->walk_again()) : scan_tree(folder.path);
    const auto before = folder.before != nullptr ? flatten(folder.before->tree()) : Tree();
    const auto status = status_of(folder.path);
    const dev_t device = status ? status->st_dev : 0;
    auto& usage = devices[device];
    const auto grown = excess(tree.disk_bytes, before.disk_bytes);
    usage.seen += grown + std::exchange(nameless.bytes[device], 0);
    // A box that shuts a folder, or a process's descriptors, is charged with all that the file system has
    // lost.
    if (tree.unseen.size() > before.unseen.size() || !nameless.complete) {
      usage.lost = excess(folder.free_before, folder.free_at_last_walk);
    } else if (folder.before != nullptr && grown > 0) {
      new_data_ += std::min(grown, new_data(folder.path, before, tree));
    }
  }
  for (const auto& [device, usage] : devices) grown_ += std::max(usage.seen, usage.lost);
}

}  // namespace weir::launcher
