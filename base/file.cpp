#include "base/file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "base/fd.hpp"

namespace weir {
namespace {

Error too_large(std::string_view what, std::size_t limit) {
  return Error{fmt::format("{} is larger than {} bytes", what, limit), EFBIG};
}

}  // namespace

Result<std::string> read_all(int fd, std::size_t limit, std::string_view what) {
  std::string text;
  std::array<char, 16384> block;
  for (;;) {
    const auto count = ::read(fd, block.data(), block.size());
    if (count == 0) return text;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return errno_error(fmt::format("cannot read {}", what));
    // Growing by steps would copy a large file again and again.
    if (struct stat status{}; text.empty() && count == std::ssize(block) && ::fstat(fd, &status) == 0)
      text.reserve(std::min(static_cast<std::size_t>(status.st_size), limit));
    text.append(block.data(), static_cast<std::size_t>(count));
    if (text.size() > limit) return too_large(what, limit);
  }
}

Result<std::string> read_file(const std::string& path, std::size_t limit) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (!file) return errno_error(fmt::format("cannot read {}", path));
  struct stat status{};
  if (::fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) && std::cmp_greater(status.st_size, limit))
    return too_large(path, limit);
  return read_all(file.get(), limit, path);
}

Result<> write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto count = ::write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EAGAIN) {
      pollfd writable{fd, POLLOUT, 0};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return errno_error("cannot write");
    }
  }
  return {};
}

}  // namespace weir
