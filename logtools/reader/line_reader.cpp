#include "logtools/reader/line_reader.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "audit/record.hpp"

namespace weir::logtools {
namespace {

constexpr std::size_t kBlockBytes = 64 * 1024;
constexpr std::size_t kSmallBlockBytes = 4096;
// Leaves room for a container runtime's prefix or escapes.
constexpr std::size_t kMaxBufferBytes = 2 * audit::kMaxLineBytes;
constexpr int kGzipWindow = MAX_WBITS + 16;

}  // namespace

struct LineReader::Inflater {
  Inflater(std::string_view first_bytes, std::size_t block_bytes) : input(first_bytes) {
    if (inflateInit2(&stream, kGzipWindow) != Z_OK) throw std::bad_alloc();
    input.resize(std::max(input.size(), block_bytes));
    feed(first_bytes.size());
  }
  Inflater(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream); }

  void feed(std::size_t count) {
    stream.next_in = reinterpret_cast<Bytef*>(input.data());
    stream.avail_in = static_cast<uInt>(count);
  }

  z_stream stream{};
  std::string input;
  bool inside_member = true;
};

LineReader::LineReader(const Source& source, ReadMode mode, std::function<Fd()> open_next)
    : path_(source.path),
      id_(source.id),
      mode_(mode),
      open_next_(std::move(open_next)),
      block_bytes_(mode == ReadMode::sparing ? kSmallBlockBytes : kBlockBytes) {}

LineReader::~LineReader() = default;

Result<> LineReader::open() {
  if (auto opened = open_file(); !opened) return opened;
  struct stat status{};
  is_file_ = ::fstat(fd_.get(), &status) == 0 && S_ISREG(status.st_mode);
  is_live_ = id_ && logtools::is_live(fd_.get(), path_);
  buffer_.resize(2 * block_bytes_);
  return {};
}

Result<> LineReader::open_file() {
  if (id_) {
    auto file = open_rotated_file(path_, *id_);
    if (!file) return file.error();
    fd_ = std::move(*file);
    ::lseek(fd_.get(), static_cast<off_t>(bytes_read_), SEEK_SET);
    return {};
  }
  fd_.reset(path_ == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                         : ::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  return fd_ ? Result<>() : errno_error("cannot read " + path_);
}

Progress LineReader::next(Line& line) {
  for (;;) {
    const std::string_view unread(buffer_.data() + begin_, end_ - begin_);
    auto size = unread.find('\n');
    const bool unended = size == std::string_view::npos;
    if (unended) {
      const auto progress = fill();
      if (progress == Progress::ready) continue;
      if (progress == Progress::waiting || (begin_ == end_ && !skipping_)) return progress;
      size = end_ - begin_;
    }
    line = {
        {buffer_.data() + begin_, skipping_ ? 0 : size}, ++lines_, unended, std::exchange(skipping_, false)};
    begin_ = unended ? end_ : begin_ + size + 1;
    if (line.text.ends_with('\r')) line.text.remove_suffix(1);
    if (lines_ == 1 && line.text.starts_with("\xef\xbb\xbf")) line.text.remove_prefix(3);
    return Progress::ready;
  }
}

Progress LineReader::fill() {
  if (!fault_.empty()) return Progress::finished;
  std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  if (end_ >= kMaxBufferBytes) {
    skipping_ = true;
    end_ = 0;
  }
  if (buffer_.size() < end_ + block_bytes_) buffer_.resize(buffer_.size() * 2);

  std::size_t count = 0;
  const auto progress =
      inflater_ ? read_inflated(count) : read_raw(buffer_.data() + end_, block_bytes_, count);
  end_ += count;
  if (!format_known_ && end_ >= 2) recognize_format();
  if (progress != Progress::finished || mode_ != ReadMode::follow || !is_file_ ||
      (inflater_ && !has_moved_) || !fault_.empty())
    return progress;
  return move_to_newer_file() ? Progress::ready : Progress::waiting;
}

Progress LineReader::read_raw(char* into, std::size_t room, std::size_t& count) {
  if (const auto opened = fd_ ? Result<>() : open_file(); !opened) {
    fault_ = opened.error().message;
    is_gone_ = true;
    begin_ = end_ = 0;
    return Progress::finished;
  }
  pollfd readable{fd_.get(), POLLIN, 0};
  if (!is_file_ && ::poll(&readable, 1, 0) != 1) return Progress::waiting;
  const auto got = ::read(fd_.get(), into, room);
  if (got < 0 && (errno == EINTR || errno == EAGAIN)) return Progress::waiting;
  if (got < 0) fault_ = errno_error("cannot read it").message;
  if (got <= 0) return Progress::finished;
  if (mode_ == ReadMode::sparing && id_) fd_.reset();
  count = static_cast<std::size_t>(got);
  bytes_read_ += count;
  return Progress::ready;
}

Progress LineReader::read_inflated(std::size_t& count) {
  auto& stream = inflater_->stream;
  stream.next_out = reinterpret_cast<Bytef*>(buffer_.data() + end_);
  stream.avail_out = static_cast<uInt>(block_bytes_);
  if (stream.avail_in > 0) inflater_->inside_member = true;
  const int status = inflate(&stream, Z_NO_FLUSH);
  count = block_bytes_ - stream.avail_out;
  if (status == Z_STREAM_END) {
    // `cat a.gz b.gz` is a gzip file too.
    inflateReset(&stream);
    inflater_->inside_member = false;
  } else if (status == Z_BUF_ERROR) {
    std::size_t read = 0;
    const auto progress = read_raw(inflater_->input.data(), inflater_->input.size(), read);
    inflater_->feed(read);
    if (progress == Progress::finished && inflater_->inside_member) fault_ = "its gzip data is cut short";
    return progress;
  } else if (status != Z_OK) {
    fault_ = "its gzip data is damaged";
  }
  return Progress::ready;
}

void LineReader::recognize_format() {
  format_known_ = true;
  const std::string_view start(buffer_.data(), end_);
  if (start.starts_with("\x1f\x8b")) {
    inflater_ = std::make_unique<Inflater>(start, block_bytes_);
    end_ = 0;
  } else if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) {
    fault_ = "it was saved as UTF-16; convert it with: iconv -f UTF-16 -t UTF-8";
    end_ = 0;
  }
}

// Called at the end of a followed file. True if there is more to read now.
bool LineReader::move_to_newer_file() {
  // This comes first: once there is a next file, the size that is read after it is final.
  Fd next = path_ == "-" ? Fd() : open_next_file(fd_.get(), std::string(unrotated_path(path_)));
  struct stat status{};
  if (::fstat(fd_.get(), &status) != 0) return false;
  const auto offset = ::lseek(fd_.get(), 0, SEEK_CUR);
  if (status.st_size > offset) return true;
  if (status.st_size < offset) {
    ::lseek(fd_.get(), 0, SEEK_SET);
  } else if (next) {
    // Once this file is removed or compressed, the names lead only to the newest.
    Fd earlier = open_next_ && (status.st_nlink == 0 || inflater_) ? open_next_() : Fd();
    fd_ = std::move(earlier ? earlier : next);
    has_moved_ = true;
  } else {
    return false;
  }
  inflater_.reset();
  format_known_ = false;
  begin_ = end_ = lines_ = 0;
  return true;
}

}  // namespace weir::logtools
