#include "proxy/codec/chunked.hpp"

#include <algorithm>
#include <charconv>

#include "proxy/codec/http1_head.hpp"
#include "proxy/limits.hpp"

namespace weir::proxy {

Result<std::string_view> ChunkDecoder::decode(std::string_view& input) {
  if (state_ == State::data) {
    const auto data = input.substr(0, remaining_);
    input.remove_prefix(data.size());
    remaining_ -= data.size();
    if (remaining_ == 0) state_ = State::data_end;
    return data;
  }

  const auto line_feed = input.find('\n');
  const auto piece = input.substr(0, line_feed == std::string_view::npos ? input.size() : line_feed + 1);
  const std::size_t most = state_ == State::trailers ? limits::kHeadBytes
                           : state_ == State::size   ? limits::kChunkLineBytes
                                                     : 2;
  if (text_.size() + piece.size() > most) {
    return Error{state_ == State::data_end ? "a chunk is longer than its size says"
                                           : "a chunk's size line or the trailer section is too long"};
  }
  text_ += piece;
  input.remove_prefix(piece.size());
  if (piece.ends_with('\n')) {
    if (const auto ended = end_line(); !ended) return ended.error();
  }
  return std::string_view();
}

Result<> ChunkDecoder::end_line() {
  if (!text_.ends_with("\r\n")) return Error{"a line of the chunked coding must end in CRLF"};
  if (state_ == State::size) {
    if (auto read = read_size(std::string_view(text_).substr(0, text_.size() - 2)); !read) return read;
    state_ = remaining_ > 0 ? State::data : State::trailers;
  } else if (state_ == State::data_end) {
    state_ = State::size;
  } else if (text_.size() == 2) {
    state_ = State::done;
  } else if (text_.ends_with("\r\n\r\n")) {
    auto parsed = parse_trailers(text_);
    if (!parsed) return parsed.error();
    trailers_ = std::move(*parsed);
    state_ = State::done;
  } else {
    return {};
  }
  text_.clear();
  return {};
}

Result<> ChunkDecoder::read_size(std::string_view line) {
  const auto [end, error] = std::from_chars(line.data(), line.data() + line.size(), remaining_, 16);
  const auto rest = line.substr(static_cast<std::size_t>(end - line.data()));
  const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7f; };
  const auto extensions = trim(rest);
  if (error != std::errc() || remaining_ > INT64_MAX || std::any_of(rest.begin(), rest.end(), is_control) ||
      (!extensions.empty() && extensions[0] != ';')) {
    return Error{"malformed chunk size"};
  }
  return {};
}

}  // namespace weir::proxy
