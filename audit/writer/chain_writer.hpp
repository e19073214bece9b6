#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "audit/record.hpp"
#include "audit/signature.hpp"
#include "audit/writer/sink.hpp"

namespace weir::audit {

// Records that are kept in memory while the log cannot be written.
constexpr std::size_t kMaxBacklogBytes = 1024 * 1024;
// The longest that a record of a signed log goes without a signature behind it.
constexpr Duration kCheckpointInterval{5000};

// Records wait for their write as entries: one of these bytes, the members, and a line feed.
enum class EntryKind : char {
  permit = 'p',      // traffic waits for it; if the write fails, it never came true
  fact = 'f',        // true whether or not it is written, so it is worth writing late
  checkpoint = 'c',  // signed
  closing = 'x',     // a signed fact
};
void append_entry(std::string& entries, const Record& record);

// Numbers, dates, chains and signs entries, and accounts for those that its sink did not take.
// For one thread at a time.
class ChainWriter {
 public:
  ChainWriter(std::unique_ptr<Sink> sink, const LogStart& start, std::optional<CheckpointKey> key);

  // True if all of them were written.
  bool write(std::string_view entries);

  // Whether write() has something to do, now or soon, even with no entries.
  bool is_behind() const { return gap_ || unsigned_since_; }
  const ChainPosition& position() const { return position_; }
  const std::string& failure() const { return failure_; }

 private:
  struct Gap {
    WallTime since;
    std::string error;
    std::string torn_line;
    std::uint64_t refused = 0;
    std::uint64_t lost = 0;
  };

  bool catch_up();
  bool begin_file();
  bool close_gap();
  bool write_own(const Record& record);
  bool emit(std::string_view& entries);
  void append_line(std::string_view entry, ChainPosition& position);
  void fail(const Error& error);
  void hold(std::string_view entries);

  std::unique_ptr<Sink> sink_;
  std::string run_;
  std::string attribution_;
  std::optional<CheckpointKey> key_;
  ChainPosition position_;
  LogChange change_;
  std::optional<Instant> unsigned_since_;
  std::optional<Gap> gap_;
  std::string backlog_;
  std::string failure_;
  std::string stamp_;
  std::string lines_;
};

}  // namespace weir::audit
