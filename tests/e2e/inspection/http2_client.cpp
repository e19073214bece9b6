#include "tests/e2e/inspection/http2_client.hpp"

#include <nghttp2/nghttp2.h>

#include "base/byte_reader.hpp"
#include "base/result.hpp"
#include "tests/lab/dns_server.hpp"

namespace weir::lab {
namespace {

constexpr std::size_t kLargestFrame = 16384;
constexpr std::string_view kOurPing = "catch up";

// A string without Huffman coding (RFC 7541 section 5.2).
std::string literal(const std::string& text) {
  std::string length = big_endian(std::min<std::size_t>(text.size(), 127), 1);
  if (text.size() >= 127) {
    auto rest = text.size() - 127;
    for (; rest >= 128; rest /= 128) length += big_endian(rest % 128 + 128, 1);
    length += big_endian(rest, 1);
  }
  return length + text;
}

}  // namespace

Http2Client::Http2Client(Connection connection) : connection_(std::move(connection)) {
  nghttp2_hd_inflater* inflater = nullptr;
  nghttp2_hd_inflate_new(&inflater);
  inflater_.reset(inflater, nghttp2_hd_inflate_del);
  send("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(kSettings, 0, 0, ""));
  if (!catch_up()) throw Failure("the server does not speak HTTP/2");
}

std::string Http2Client::frame(Type type, int flags, std::uint32_t stream, std::string_view payload) {
  return (big_endian(payload.size(), 3) + big_endian(type, 1) + big_endian(flags, 1) + big_endian(stream, 4))
      .append(payload);
}

std::string Http2Client::encode(const Fields& fields) {
  std::string block;
  for (const auto& [name, value] : fields) block += '\0' + literal(name) + literal(value);
  return block;
}

Fields Http2Client::head(std::string_view line, const std::string& authority, const Fields& more) {
  const auto space = line.find(' ');
  Fields fields = {{":method", std::string(line.substr(0, space))},
                   {":scheme", "https"},
                   {":authority", authority},
                   {":path", std::string(line.substr(space + 1))}};
  fields.insert(fields.end(), more.begin(), more.end());
  return fields;
}

std::string Http2Client::head_frames(std::uint32_t stream, std::string_view block, bool ends_stream) {
  std::string frames;
  for (std::size_t at = 0; at < block.size(); at += kLargestFrame) {
    const int flags =
        (at + kLargestFrame >= block.size() ? kEndHeaders : 0) | (at == 0 && ends_stream ? kEndStream : 0);
    frames += frame(at == 0 ? kHeaders : kContinuation, flags, stream, block.substr(at, kLargestFrame));
  }
  return frames;
}

std::uint32_t Http2Client::start(const Fields& fields, bool ends_stream) {
  send(head_frames(next_stream(), encode(fields), ends_stream));
  return last_stream_;
}

const Http2Client::Stream& Http2Client::await(std::uint32_t stream) {
  while (!streams_[stream].ended && read_frame()) continue;
  return streams_[stream];
}

bool Http2Client::catch_up() {
  caught_up_ = false;
  send(frame(kPing, 0, 0, kOurPing));
  while (!caught_up_ && read_frame()) continue;
  return !closed_;
}

bool Http2Client::read_frame() {
  closed_ = closed_ || connection_.at_end();
  if (closed_) return false;
  const auto header_bytes = connection_.read(9);
  ByteReader header(header_bytes);
  const auto payload = connection_.read(header.u24());
  const auto type = header.u8();
  const auto flags = header.u8();
  auto& stream = streams_[header.u32()];

  if (type == kData) stream.body += payload;
  if (type == kHeaders || type == kContinuation) {
    block_ += payload;
    if ((flags & kEndHeaders) != 0) decode(stream);
  }
  if (type == kSettings && (flags & kAck) == 0) {
    for (ByteReader entries(payload); !entries.empty();) {
      const auto identifier = entries.u16();
      settings_[identifier] = entries.u32();
    }
    send(frame(kSettings, kAck, 0, ""));
  }
  stream.was_reset |= type == kReset;
  stream.ended |= type == kReset || (type <= kHeaders && (flags & kEndStream) != 0);
  caught_up_ |= type == kPing && payload == kOurPing;
  closed_ = type == kGoAway;
  return !closed_;
}

void Http2Client::decode(Stream& stream) {
  std::string_view rest = block_;
  for (int state = 0; (state & NGHTTP2_HD_INFLATE_FINAL) == 0;) {
    nghttp2_nv field{};
    const auto used = nghttp2_hd_inflate_hd2(
        inflater_.get(), &field, &state, reinterpret_cast<const std::uint8_t*>(rest.data()), rest.size(), 1);
    if (used < 0) throw Failure("a head is not valid HPACK");
    rest.remove_prefix(used);
    if ((state & NGHTTP2_HD_INFLATE_EMIT) != 0)
      stream.fields[{field.name, field.name + field.namelen}].assign(field.value,
                                                                     field.value + field.valuelen);
  }
  nghttp2_hd_inflate_end_headers(inflater_.get());
  block_.clear();
}

}  // namespace weir::lab
