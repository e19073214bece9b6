#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "audit/chain.hpp"
#include "base/fd.hpp"
#include "base/result.hpp"

namespace weir::policy {
struct AuditSettings;
}

namespace weir::audit {

struct LogOptions {
  std::string path;                // "-" is standard output
  std::string run;                 // from new_run_id()
  std::uint64_t rotate_bytes = 0;  // 0: never
  std::size_t keep = 20;           // rotated files
  std::string signing_key;         // the path of an Ed25519 private key in PEM; empty: unsigned
  bool for_box = false;            // all traffic is then one client's, whichever address it comes from
  // JSON members that say whose run it is. They go into `start`, and again to the top of each later file,
  // since rotation removes the first.
  std::string attribution;

  static LogOptions from(const policy::AuditSettings& settings, std::string path, std::string run);
};

enum class LogChange {
  none,
  rotated,  // a new file begins; the old one was kept
  lost,     // a new file begins; the old one was removed or cut short
};

// What a writer needs to know, beside the descriptor.
struct LogStart {
  LogOptions options;
  bool is_stream = false;  // a pipe, socket or terminal, or whatever standard output is
  ChainPosition position;  // where an earlier gate left off
  std::string torn_line;   // what it had half written, now taken off the file
  LogChange change = LogChange::none;
};

// The file to write from now on. With no change there is no descriptor.
struct NextLogFile {
  LogChange change = LogChange::none;
  Fd fd;
};
using RenewLogFile = std::function<Result<NextLogFile>()>;

// All that is done to a log by its path: opening, locking, rotating and making it anew. That takes the
// user's rights, so the supervisor holds this, and the gate only a descriptor. For one thread at a time.
class LogFile {
 public:
  // Continues the chain of a file that has one. Refuses a file that another weir is writing.
  static Result<LogFile> open(const LogOptions& options);

  const LogStart& start() const { return start_; }
  // A descriptor for the writer.
  Fd share() const;

  // Begins a new file if this one is full, or has been moved or removed. It looks for itself.
  Result<NextLogFile> renew();

 private:
  Result<> open_stream();
  Result<> open_regular();
  Result<> recover();
  Result<> rotate() const;
  Result<NextLogFile> reopen(LogChange change);

  LogStart start_;
  Fd fd_;
};

}  // namespace weir::audit
