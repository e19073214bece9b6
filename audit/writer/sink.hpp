#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "audit/chain.hpp"
#include "audit/log.hpp"
#include "base/clock.hpp"
#include "base/result.hpp"

namespace weir::audit {

// How long one write waits for the reader of a pipe. Once that has run out, later ones do not wait.
constexpr Duration kMaxStall{1000};

// Where lines go. Whatever fails, a reader never finds a part of one line joined to another.
class Sink {
 public:
  enum class Change {
    none,
    rotated,  // a new file begins; the old one was kept
    lost,     // a new file begins; the old one was removed or cut short
  };
  struct Written {
    std::size_t kept = 0;  // whole lines that count as written, in bytes
    std::optional<Error> error;
  };

  virtual ~Sink() = default;

  // Gets ready for a write.
  virtual Result<Change> prepare() = 0;
  virtual Written write(std::string_view lines) = 0;
};

struct OpenedSink {
  std::unique_ptr<Sink> sink;
  ChainPosition position;  // where an earlier gate left off
  std::string torn_line;   // what it had half written, now taken off the file
  Sink::Change change = Sink::Change::none;
};

// A regular file, which is created if need be.
Result<OpenedSink> open_file_sink(const LogOptions& options);
// A pipe, socket or terminal, or whatever standard output is.
Result<OpenedSink> open_stream_sink(const std::string& path);

}  // namespace weir::audit
