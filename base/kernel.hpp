#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"
#include "base/result.hpp"

// The few shapes in which weir calls the kernel.
namespace weir {

constexpr std::size_t kMaxFolderEntries = 1'000'000;
constexpr std::size_t kMaxSmallFileBytes = 1 << 20;

// For set-up, where any failure ends the run: throws "`step`: reason" if `returned` is negative.
long must(long returned, std::string_view step);
Fd must_open(long returned, std::string_view step);
Fd must_open(Fd opened, std::string_view step);

// openat2(2), close-on-exec. `resolve` holds RESOLVE_ flags.
Fd open_at(int folder, const std::string& path, int flags, std::uint64_t resolve = 0);
// A relative path that neither leaves `folder` nor meets a symlink.
Fd open_beneath(int folder, const std::string& path, int flags);

// Without following a symlink at the end. The empty path is `folder` itself.
std::optional<struct stat> status_at(int folder, const std::string& path);
std::optional<struct stat> status_of(const std::string& path);
std::optional<std::string> link_target(int folder, const std::string& path);

struct FolderEntry {
  std::string name;
  unsigned char type;  // DT_LNK and the like
};
// Without "." and "..", in no order. Nothing if the folder cannot be read or has more than `limit`.
std::optional<std::vector<FolderEntry>> entries_at(int folder, const std::string& path,
                                                   std::size_t limit = kMaxFolderEntries);
// Of a folder that has just been opened for reading.
std::optional<std::vector<FolderEntry>> entries_in(const Fd& opened, std::size_t limit);

// A small regular file, such as those of /proc and of cgroups. Never waits on a FIFO.
std::optional<std::string> read_at(int folder, const std::string& path,
                                   std::size_t limit = kMaxSmallFileBytes);
bool write_at(int folder, const std::string& path, std::string_view text);

// The number behind `key` in text such as "oom_kill 1" or "VmRSS:\t12 kB". An empty key is the start.
std::optional<std::uint64_t> number_after(std::string_view text, std::string_view key);

// The fields of /proc/PID/stat, indexed as proc(5) numbers them. What is no unsigned number is 0.
std::vector<std::uint64_t> read_process_status(int proc, const std::string& process);

// For execve(2). The pointers live as long as `words`.
std::vector<char*> c_strings(const std::vector<std::string>& words);

// An eventfd that one thread raises and others poll. It stays raised.
class Flag {
 public:
  Flag();
  void raise() const;
  int fd() const { return fd_.get(); }

 private:
  Fd fd_;
};

}  // namespace weir
