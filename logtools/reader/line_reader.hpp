#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "base/result.hpp"
#include "logtools/reader/sources.hpp"

namespace weir::logtools {

enum class Progress {
  ready,
  waiting,  // there may be more later
  finished,
};

enum class ReadMode {
  once,
  // For one of many: it has a small buffer, and holds no descriptor between two reads of a file.
  sparing,
  // The end of a file is a place to wait, and a rotated file leads on to the next.
  follow,
};

// The lines of a file or a pipe, gzipped or not, in memory that does not grow with the input.
class LineReader {
 public:
  struct Line {
    std::string_view text;  // without its line end
    std::uint64_t number = 0;
    bool unended = false;   // the input stopped in the middle of it
    bool too_long = false;  // its text was skipped
  };

  // `open_next` finds the file that comes after a followed one whose name is gone.
  LineReader(const Source& source, ReadMode mode, std::function<Fd()> open_next = {});
  ~LineReader();

  // ENOENT if the file has been rotated away since it was found.
  Result<> open();
  Progress next(Line& line);

  // Why the input ended early, if it did.
  const std::string& fault() const { return fault_; }
  // Whether that is because the file was rotated away.
  bool is_gone() const { return is_gone_; }
  // Whether a weir was writing its log when it was opened.
  bool is_live() const { return is_live_; }
  std::uint64_t bytes_read() const { return bytes_read_; }
  // What to poll while waiting; -1 for a file, which is always readable.
  int pipe() const { return is_file_ ? -1 : fd_.get(); }

 private:
  struct Inflater;

  Result<> open_file();
  Progress fill();
  Progress read_raw(char* into, std::size_t room, std::size_t& count);
  Progress read_inflated(std::size_t& count);
  void recognize_format();
  bool move_to_newer_file();

  std::string path_;
  std::optional<FileId> id_;
  ReadMode mode_;
  std::function<Fd()> open_next_;
  std::size_t block_bytes_;
  Fd fd_;
  bool is_file_ = false;
  bool is_live_ = false;
  bool is_gone_ = false;
  bool has_moved_ = false;
  bool format_known_ = false;
  std::unique_ptr<Inflater> inflater_;
  std::string buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  bool skipping_ = false;
  std::uint64_t lines_ = 0;
  std::uint64_t bytes_read_ = 0;
  std::string fault_;
};

}  // namespace weir::logtools
