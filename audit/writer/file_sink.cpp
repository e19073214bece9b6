#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "audit/writer/sink.hpp"
#include "base/fd.hpp"
#include "base/file.hpp"

namespace weir::audit {
namespace {

// How often the path is looked up again, to notice that logrotate has renamed the file.
constexpr Duration kPathCheckInterval{1000};
// The first look at the end of a log. It nearly always holds the last line.
constexpr std::size_t kShortTailBytes = 16 * 1024;
constexpr std::size_t kLongTailBytes = 2 * kMaxLineBytes;

struct LockedFile {
  Fd fd;
  std::uint64_t size = 0;
  ino_t inode = 0;
};

Result<LockedFile> open_locked(const std::string& path) {
  Fd fd(::open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600));
  if (!fd) return errno_error("cannot write the audit log " + path);
  // Two writers would fork the chain. A file system without locks is used all the same.
  if (::flock(fd.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return Error{
        fmt::format("another weir is writing {}; give each its own log, which \"weir log\" can merge", path),
        EWOULDBLOCK};
  }
  struct stat status{};
  if (::fstat(fd.get(), &status) != 0) return errno_error("cannot examine " + path);
  return LockedFile{std::move(fd), static_cast<std::uint64_t>(status.st_size), status.st_ino};
}

struct Tail {
  std::optional<ChainPosition> position;  // of the last record
  std::string unended;                    // what follows the last line end
  bool is_whole_file = false;
};

Result<Tail> read_tail(int fd, const std::string& path, std::size_t limit) {
  const off_t from = std::max<off_t>(::lseek(fd, 0, SEEK_END) - static_cast<off_t>(limit), 0);
  ::lseek(fd, from, SEEK_SET);
  const auto bytes = read_all(fd, limit, path);
  if (!bytes) return bytes.error();
  std::string_view rest = *bytes;
  Tail tail{.unended = std::string(rest.substr(rest.rfind('\n') + 1))};
  tail.is_whole_file = from == 0 && tail.unended.size() == rest.size();
  while (!tail.position && !rest.empty()) {
    const auto begin = rest.rfind('\n') + 1;
    if (const auto line = ChainedLine::parse(rest.substr(begin))) tail.position = line->position;
    rest = rest.substr(0, begin == 0 ? 0 : begin - 1);
  }
  if (!tail.position && from > 0 && limit < kLongTailBytes) return read_tail(fd, path, kLongTailBytes);
  return tail;
}

// A crash leaves the beginning of a record; a power cut may leave zeros.
bool is_torn_record(std::string_view text) {
  text = text.substr(0, text.find('\0'));
  return text.starts_with(kLineStart) || kLineStart.starts_with(text);
}

std::string rotated_path(const std::string& path, std::size_t age) {
  return fmt::format("{}.{}", path, age);
}

class FileSink : public Sink {
 public:
  FileSink(LogOptions options, LockedFile file) : options_(std::move(options)), file_(std::move(file)) {}

  Result<Change> prepare() override {
    if (torn_) {
      if (!cut_back()) return errno_error("cannot take a half-written line off " + options_.path);
      torn_ = false;
    }
    // Asking for no times keeps the kernel on its cheap, coarse ones.
    struct statx status{};
    if (::statx(file_.fd.get(), "", AT_EMPTY_PATH, STATX_NLINK | STATX_SIZE, &status) == 0) {
      if (status.stx_nlink == 0) return reopen(Change::lost);
      if (std::exchange(file_.size, status.stx_size) > status.stx_size) return Change::lost;
    }
    if (was_renamed()) return reopen(Change::rotated);
    if (options_.rotate_bytes == 0 || file_.size < options_.rotate_bytes) return Change::none;
    if (const auto moved = rotate(); !moved) return moved.error();
    return reopen(Change::rotated);
  }

  Written write(std::string_view lines) override {
    if (const auto written = write_all(file_.fd.get(), lines); !written) {
      torn_ = !cut_back();
      errno = written.error().code;
      return {0, errno_error("cannot write " + options_.path)};
    }
    file_.size += lines.size();
    return {lines.size(), std::nullopt};
  }

 private:
  bool cut_back() const {
    const auto size = static_cast<off_t>(file_.size);
    return ::lseek(file_.fd.get(), 0, SEEK_END) <= size || ::ftruncate(file_.fd.get(), size) == 0;
  }

  bool was_renamed() {
    const auto now = Clock::now();
    if (renamed_ || now < next_path_check_) return renamed_;
    next_path_check_ = now + kPathCheckInterval;
    struct stat status{};
    renamed_ = ::stat(options_.path.c_str(), &status) == 0 ? status.st_ino != file_.inode : errno == ENOENT;
    return renamed_;
  }

  // FILE.1 is the newest, as with logrotate. Files that the user has compressed move along.
  Result<> rotate() {
    const auto exists = [&](std::size_t age) {
      const auto path = rotated_path(options_.path, age);
      return ::access(path.c_str(), F_OK) == 0 || ::access((path + ".gz").c_str(), F_OK) == 0;
    };
    std::size_t free_age = 1;
    while (free_age < options_.keep && exists(free_age)) ++free_age;
    for (const std::string suffix : {"", ".gz"}) {
      ::unlink((rotated_path(options_.path, free_age) + suffix).c_str());
      for (auto age = free_age; age > 1; --age) {
        const auto from = rotated_path(options_.path, age - 1) + suffix;
        if (::rename(from.c_str(), (rotated_path(options_.path, age) + suffix).c_str()) != 0 &&
            errno != ENOENT) {
          return errno_error("cannot rotate " + from);
        }
      }
    }
    const int moved = options_.keep == 0
                          ? ::unlink(options_.path.c_str())
                          : ::rename(options_.path.c_str(), rotated_path(options_.path, 1).c_str());
    if (moved != 0 && errno != ENOENT) return errno_error("cannot rotate " + options_.path);
    renamed_ = true;
    return {};
  }

  Result<Change> reopen(Change change) {
    // Whoever replaced the file must not be able to aim the log at another one through a link.
    struct stat status{};
    if (::lstat(options_.path.c_str(), &status) == 0 && (!S_ISREG(status.st_mode) || status.st_size != 0)) {
      if (status.st_ino != file_.inode) {
        return Error{fmt::format("{} was replaced by another file; move that away", options_.path)};
      }
      renamed_ = false;
      return Change::none;
    }
    // An empty file that others may read is made anew, since a confined gate cannot change its mode.
    if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0) ::unlink(options_.path.c_str());
    auto file = open_locked(options_.path);
    if (!file) return file.error();
    file_ = std::move(*file);
    renamed_ = false;
    return change;
  }

  LogOptions options_;
  LockedFile file_;
  Instant next_path_check_ = Clock::now() + kPathCheckInterval;
  bool renamed_ = false;
  bool torn_ = false;
};

// Finds where the last gate left off, and leaves the file ending in a whole line.
Result<> recover(LockedFile& file, const std::string& path, OpenedSink& opened) {
  auto tail = read_tail(file.fd.get(), path, kShortTailBytes);
  if (!tail) return tail.error();
  if (!tail->position && !(tail->is_whole_file && is_torn_record(tail->unended))) {
    return Error{fmt::format("{} holds something other than a weir log; name another file", path)};
  }
  opened.position = tail->position.value_or(ChainPosition());
  if (tail->unended.empty()) return {};
  if (ChainedLine::parse(tail->unended) || !is_torn_record(tail->unended)) {
    ++file.size;
    return write_all(file.fd.get(), "\n");
  }
  file.size -= tail->unended.size();
  if (::ftruncate(file.fd.get(), static_cast<off_t>(file.size)) != 0) {
    return errno_error("cannot take a half-written line off " + path);
  }
  opened.torn_line = std::move(tail->unended);
  return {};
}

// A gate that died just as it rotated left the end of the chain in the file before.
ChainPosition end_of_rotated_file(const std::string& path) {
  const Fd file(::open(rotated_path(path, 1).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) return {};
  const auto tail = read_tail(file.get(), path, kShortTailBytes);
  return tail && tail->position ? *tail->position : ChainPosition();
}

}  // namespace

Result<OpenedSink> open_file_sink(const LogOptions& options) {
  auto file = open_locked(options.path);
  if (!file) return file.error();
  OpenedSink opened;
  if (file->size > 0) {
    if (const auto recovered = recover(*file, options.path, opened); !recovered) return recovered.error();
  }
  if (file->size == 0) {
    // A file that `touch` or mktemp made is as private as one that weir makes.
    ::fchmod(file->fd.get(), 0600);
    opened.position = end_of_rotated_file(options.path);
    if (opened.position.seq > 0) opened.change = Sink::Change::rotated;
  }
  // Rotation renames the file itself, not a link to it, wherever the process goes later.
  auto resolved = options;
  if (const std::unique_ptr<char, void (*)(void*)> path(::realpath(options.path.c_str(), nullptr), std::free);
      path) {
    resolved.path = path.get();
  }
  opened.sink = std::make_unique<FileSink>(std::move(resolved), std::move(*file));
  return opened;
}

}  // namespace weir::audit
