#pragma once

#include <map>
#include <memory>
#include <string>

#include "tests/lab/connection.hpp"
#include "tests/lab/json.hpp"

struct nghttp2_hd_inflater;

namespace weir::lab {

// HTTP/2 frame by frame (RFC 9113), so that a test can send what no library would.
class Http2Client {
 public:
  enum Type {
    kData = 0,
    kHeaders = 1,
    kReset = 3,
    kSettings = 4,
    kPing = 6,
    kGoAway = 7,
    kWindowUpdate = 8,
    kContinuation = 9
  };
  enum Flag { kEndStream = 1, kAck = 1, kEndHeaders = 4 };

  struct Stream {
    std::map<std::string, std::string> fields;  // of the head and the trailers
    std::string body;
    bool ended = false;
    bool was_reset = false;

    std::string status() const { return fields.contains(":status") ? fields.at(":status") : ""; }
  };

  // Sends the preface, and waits for the server's settings.
  explicit Http2Client(Connection connection);

  static std::string frame(Type type, int flags, std::uint32_t stream, std::string_view payload);
  static std::string encode(const Fields& fields);
  // `line` is "METHOD /PATH".
  static Fields head(std::string_view line, const std::string& authority, const Fields& more = {});
  // The frames that carry an encoded head.
  static std::string head_frames(std::uint32_t stream, std::string_view block, bool ends_stream = true);

  bool send(std::string_view frames) { return connection_.send(frames); }
  std::uint32_t next_stream() { return last_stream_ += 2; }
  std::uint32_t start(const Fields& fields, bool ends_stream = true);
  // Reads until the stream, or the connection, has ended.
  const Stream& await(std::uint32_t stream);
  const Stream& get(const Fields& fields) { return await(start(fields)); }
  // Returns once the server has dealt with all that was sent. False if it closed the connection instead.
  bool catch_up();

  std::uint32_t setting(int identifier) const { return settings_.at(identifier); }
  const std::map<std::uint32_t, Stream>& streams() const { return streams_; }

 private:
  bool read_frame();
  void decode(Stream& stream);

  Connection connection_;
  std::shared_ptr<nghttp2_hd_inflater> inflater_;
  std::string block_;
  std::map<int, std::uint32_t> settings_;
  std::map<std::uint32_t, Stream> streams_;
  std::uint32_t last_stream_ = -1;
  bool caught_up_ = false;
  bool closed_ = false;
};

}  // namespace weir::lab
