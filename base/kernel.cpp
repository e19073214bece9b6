#include "base/kernel.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <climits>

#include "base/file.hpp"
#include "base/text.hpp"

namespace weir {

long must(long returned, std::string_view step) {
  if (returned < 0) throw Failure(errno_error(step).message);
  return returned;
}

Fd must_open(long returned, std::string_view step) {
  return Fd(static_cast<int>(must(returned, step)));
}

Fd must_open(Fd opened, std::string_view step) {
  must(opened.get(), step);
  return opened;
}

Fd open_at(int folder, const std::string& path, int flags, std::uint64_t resolve) {
  constexpr int kAttempts = 64;
  const char* name = path.empty() ? "." : path.c_str();
  // systemd's RestrictSUIDSGID, which DynamicUser implies, refuses openat2.
  if (resolve == 0) return Fd(::openat(folder, name, flags | O_CLOEXEC, 0600));
  const open_how how{.flags = static_cast<std::uint64_t>(flags | O_CLOEXEC),
                     .mode = (flags & O_CREAT) != 0 ? 0600U : 0U,
                     .resolve = resolve};
  for (int attempt = 1;; ++attempt) {
    const auto fd = ::syscall(SYS_openat2, folder, name, &how, sizeof how);
    // A rename anywhere on the machine makes a confined look-up ask for another try.
    if (fd >= 0 || errno != EAGAIN || attempt == kAttempts) return Fd(static_cast<int>(fd));
  }
}

Fd open_beneath(int folder, const std::string& path, int flags) {
  return open_at(folder, path, flags, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
}

std::optional<struct stat> status_at(int folder, const std::string& path) {
  struct stat status{};
  if (::fstatat(folder, path.c_str(), &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) != 0) return {};
  return status;
}

std::optional<struct stat> status_of(const std::string& path) {
  return status_at(AT_FDCWD, path);
}

std::optional<std::string> link_target(int folder, const std::string& path) {
  std::array<char, PATH_MAX> target;
  const auto size = ::readlinkat(folder, path.c_str(), target.data(), target.size());
  if (size < 0) return {};
  return std::string(target.data(), static_cast<std::size_t>(size));
}

std::optional<std::vector<FolderEntry>> entries_in(const Fd& opened, std::size_t limit) {
  std::vector<FolderEntry> entries;
  alignas(dirent64) std::array<char, 16384> block;
  for (;;) {
    const auto size = ::getdents64(opened.get(), block.data(), block.size());
    if (size < 0 || entries.size() > limit) return {};
    if (size == 0) return entries;
    for (const char* at = block.data(); at < block.data() + size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(at);
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") entries.push_back({std::string(name), entry->d_type});
      at += entry->d_reclen;
    }
  }
}

std::optional<std::vector<FolderEntry>> entries_at(int folder, const std::string& path, std::size_t limit) {
  const auto opened = open_at(folder, path, O_RDONLY | O_DIRECTORY);
  if (!opened) return {};
  return entries_in(opened, limit);
}

std::optional<std::string> read_at(int folder, const std::string& path, std::size_t limit) {
  const auto file = open_at(folder, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  if (!file) return {};
  auto text = read_all(file.get(), limit, path);
  if (!text) return {};
  return std::move(*text);
}

bool write_at(int folder, const std::string& path, std::string_view text) {
  const auto file = open_at(folder, path, O_WRONLY);
  return file && ::write(file.get(), text.data(), text.size()) == static_cast<ssize_t>(text.size());
}

std::optional<std::uint64_t> number_after(std::string_view text, std::string_view key) {
  for (const auto line : split(text, '\n')) {
    if (!line.starts_with(key)) continue;
    const auto rest = trim(line.substr(key.size()));
    std::uint64_t number = 0;
    if (std::from_chars(rest.data(), rest.data() + rest.size(), number).ec == std::errc()) return number;
  }
  return {};
}

std::vector<std::uint64_t> read_process_status(int proc, const std::string& process) {
  const auto text = read_at(proc, process + "/stat").value_or("");
  const auto name_end = text.rfind(") ");  // the name may hold anything
  if (name_end == std::string::npos) return {};
  std::vector<std::uint64_t> fields(3);
  for (const auto field : split(trim(std::string_view(text).substr(name_end + 2)), ' ')) {
    fields.push_back(parse_decimal(field).value_or(0));
  }
  return fields;
}

std::vector<char*> c_strings(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const auto& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

Flag::Flag() : fd_(must_open(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd")) {}

void Flag::raise() const {
  ::eventfd_write(fd_.get(), 1);
}

}  // namespace weir
