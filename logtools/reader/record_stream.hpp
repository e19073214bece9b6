#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "logtools/reader/entry.hpp"
#include "logtools/reader/json_scanner.hpp"
#include "logtools/reader/line_reader.hpp"
#include "logtools/reader/sources.hpp"

namespace weir::logtools {

// The lines of one source, taken out of whatever a container runtime or syslog has put around them.
class RecordStream {
 public:
  enum class Kind {
    record,
    damaged,
    blank,
    message,  // one of weir's own, from standard error
  };
  struct Item {
    Kind kind = Kind::blank;
    std::uint64_t line = 0;
    bool wrapped = false;  // it had a prefix
    bool unended = false;
    std::string problem;  // of a damaged line
    Entry entry;          // of a record
  };

  RecordStream(const Source& source, ReadMode mode);
  RecordStream(const RecordStream&) = delete;

  Result<> open() { return lines_.open(); }
  Progress next();
  // Valid after `ready`, until the next call.
  const Item& item() const { return item_; }

  const std::string& name() const { return name_; }
  const LineReader& lines() const { return lines_; }

 private:
  std::optional<std::string_view> reassemble(std::string_view text);
  void classify(std::string_view text);
  void damage(std::string problem);
  Fd open_file_after_last_record() const;

  std::string name_;
  LineReader lines_;
  JsonScanner scanner_;
  Item item_;
  std::optional<std::pair<WallTime, std::uint64_t>> last_;  // the time and `seq` of a record
  std::string pieces_;
  std::string whole_;
  bool fault_told_ = false;
};

// Where a file's records begin, if one of its first lines is a record.
struct FirstRecord {
  WallTime when = WallTime::min();
  std::uint64_t seq = 0;
  bool continues = false;  // it says that a rotated file comes before it
};
std::optional<FirstRecord> peek_first_record(const Source& source);

}  // namespace weir::logtools
