#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "proxy/codec/message.hpp"

namespace weir::proxy {

// Decodes the chunked coding (RFC 9112 section 7.1), strictly and however the input is split.
// Chunk extensions are checked and dropped.
class ChunkDecoder {
 public:
  // Takes bytes from the front of `input` and returns those among them that are data, which may be
  // none. Call it until `input` is empty or done().
  Result<std::string_view> decode(std::string_view& input);

  bool done() const { return state_ == State::done; }
  const Fields& trailers() const { return trailers_; }

 private:
  enum class State { size, data, data_end, trailers, done };

  Result<> end_line();
  Result<> read_size(std::string_view line);

  State state_ = State::size;
  std::uint64_t remaining_ = 0;
  std::string text_;  // the size line, or the trailer section, so far
  Fields trailers_;
};

}  // namespace weir::proxy
