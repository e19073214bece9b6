#pragma once

#include "proxy/http/body.hpp"

namespace weir::proxy {

// Sees bytes before they leave.
class ByteMeter {
 public:
  virtual ~ByteMeter() = default;
  // False if they must not pass now. admit_later() then gives the last word, and may wait for that.
  virtual bool admit(std::uint64_t bytes) = 0;
  virtual io::Task<bool> admit_later(std::uint64_t /*bytes*/) { co_return false; }

  // What pump() keeps in memory while it waits for the sink.
  std::size_t backlog = 0;
};

enum class PumpEnd { done, idle, source_malformed, source_broken, sink_broken, cut };

// Moves a body to its end. It reads more only when the sink has taken the last piece, which is the
// back-pressure, and it lets the kernel move large bodies between plain connections.
// With `ends_when_idle`, the caller awaits source.more() and calls again, so a silent source costs no memory
// here.
io::Task<PumpEnd> pump(BodySource& source, BodySink& sink, ByteMeter& meter, bool ends_when_idle = false);

}  // namespace weir::proxy
