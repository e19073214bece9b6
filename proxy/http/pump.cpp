#include "proxy/http/pump.hpp"

#include <algorithm>
#include <optional>

#include "proxy/limits.hpp"
#include "proxy/transport/connection.hpp"

namespace weir::proxy {
namespace {

// Below this, copying costs less than a trip through a pipe.
constexpr std::uint64_t kWorthSplicing = 16 * limits::kKiB;
// The tail of a large transfer is often small, so it takes a smaller piece to go back to copying.
constexpr std::uint64_t kWorthCopying = 2 * limits::kKiB;

// Splices while the pieces are large. Gives nothing when the caller should go on by copying; the
// end of the stream is left for the caller to find.
io::Task<std::optional<PumpEnd>> splice_large_pieces(BodySource& source, Connection& to, ByteMeter& meter) {
  for (auto from = source.bare(); from.connection != nullptr; from = source.bare()) {
    {
      Pipe pipe(to.input().buffers());
      if (!pipe) break;
      const auto most = std::min<std::uint64_t>(from.bytes, limits::kPipeBytes);
      const auto read = io::Transfer::of(pipe.fill_from(from.connection->socket().fd(), most));
      if (read.failed()) co_return PumpEnd::source_broken;
      if (!read.moved()) break;
      bool admitted = meter.admit(read.size);
      if (!admitted) admitted = co_await meter.admit_later(read.size);
      if (!admitted) co_return PumpEnd::cut;
      source.skip(read.size);
      while (!pipe.empty()) {
        const auto written = io::Transfer::of(pipe.drain_to(to.socket().fd()));
        if (written.failed() || written.ended()) co_return PumpEnd::sink_broken;
        if (written.would_block()) co_await to.socket().writable();
      }
      if (read.size < kWorthCopying) break;
    }
    co_await source.more();
  }
  co_return std::nullopt;
}

}  // namespace

io::Task<PumpEnd> pump(BodySource& source, BodySink& sink, ByteMeter& meter, bool ends_when_idle) {
  for (;;) {
    const auto poured = source.pour(sink);
    bool admitted = poured.bytes == 0 || meter.admit(poured.bytes);
    if (!admitted) admitted = co_await meter.admit_later(poured.bytes);
    if (!admitted) co_return PumpEnd::cut;
    if (poured.state == BodySource::State::malformed) co_return PumpEnd::source_malformed;
    if (poured.state == BodySource::State::broken) co_return PumpEnd::source_broken;
    meter.backlog = poured.bytes + source.window();
    const bool sent = co_await sink.flush();
    meter.backlog = 0;
    if (!sent) co_return PumpEnd::sink_broken;
    if (poured.state == BodySource::State::ended) co_return PumpEnd::done;
    if (ends_when_idle && poured.bytes < kWorthSplicing) co_return PumpEnd::idle;
    co_await source.more();

    if (Connection* to = sink.bare_connection(); to != nullptr && poured.bytes >= kWorthSplicing) {
      const auto end = co_await splice_large_pieces(source, *to, meter);
      if (end) co_return *end;
    }
  }
}

}  // namespace weir::proxy
