#include "policy/file/cached_result.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "base/file.hpp"
#include "base/kernel.hpp"
#include "base/state_folder.hpp"
#include "base/text.hpp"
#include "policy/file/loading.hpp"

namespace weir::policy {

CachedResult::CachedResult(std::string_view kind, std::string_view subject,
                           const std::vector<std::string>& files, std::string facts) {
  if (const auto state = state_folder())
    path_ = fmt::format("{}/{}/{}", *state, kind, to_hex(sha256(subject)));
  // These differ after any write, since no program can set a file's change time.
  for (const auto& path : files) {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) throw Failure(errno_error("cannot read " + path).message);
    facts += fmt::format("{} {} {} {}\n", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                         status.st_ctim.tv_nsec);
  }
  stamp_ = to_hex(sha256(facts)) + "\n";
}

std::optional<std::string> CachedResult::read(std::size_t limit) const {
  auto kept = read_file(path_, stamp_.size() + limit);
  if (!kept || !kept->starts_with(stamp_)) return std::nullopt;
  return std::move(kept->erase(0, stamp_.size()));
}

void CachedResult::keep(std::string_view text) const {
  if (path_.empty()) return;
  std::error_code error;
  const auto folder = std::filesystem::path(path_).parent_path(), state = folder.parent_path();
  if (std::filesystem::create_directories(state, error)) ::chmod(state.c_str(), 0700);
  ::mkdir(folder.c_str(), 0700);
  const auto draft = fmt::format("{}.{}", path_, ::getpid());
  const auto file = open_at(AT_FDCWD, draft, O_WRONLY | O_CREAT | O_TRUNC);
  if (!file || !write_all(file.get(), stamp_) || !write_all(file.get(), text) || ::fsync(file.get()) != 0 ||
      ::rename(draft.c_str(), path_.c_str()) != 0)
    ::unlink(draft.c_str());
}

}  // namespace weir::policy
