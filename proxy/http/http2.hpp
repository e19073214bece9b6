#pragma once

#include <memory>

#include "proxy/http/http2_session.hpp"
#include "proxy/http/leg.hpp"

namespace weir::proxy {

// The request in a head that nghttp2 has checked. A WebSocket (RFC 8441) becomes the GET with an
// upgrade that it is in HTTP/1.1, so that rules see one form of it.
Request to_request(Http2Stream::Incoming head);

class Http2ClientLeg final : public ClientLeg {
 public:
  explicit Http2ClientLeg(std::shared_ptr<Http2Stream> stream) : stream_(std::move(stream)) {}
  ~Http2ClientLeg() override { stream_->close(false); }

  BodySource& request_body() override { return *stream_; }
  void respond(const Response& response) override;
  BodySink& response_body() override { return *stream_; }
  void abort() override { stream_->close(true); }

 private:
  std::shared_ptr<Http2Stream> stream_;
};

// An HTTP/2 connection to an origin, shared by the pool and the requests on it.
class Http2Origin {
 public:
  explicit Http2Origin(std::unique_ptr<Channel> channel);
  Http2Session& session() { return session_; }

 private:
  std::unique_ptr<Channel> channel_;
  Http2Session session_;
  io::Task<Result<>> running_;
};

class Http2OriginLeg final : public OriginLeg {
 public:
  Http2OriginLeg(std::shared_ptr<Http2Origin> origin, bool reused)
      : origin_(std::move(origin)), reused_(reused) {}
  ~Http2OriginLeg() override;

  void send(const Request& request) override;
  BodySink& request_body() override { return *stream_; }
  io::Task<Result<Response>> response() override;
  BodySource& response_body() override { return *stream_; }
  bool was_stale() const override { return reused_ && origin_->session().is_over(); }
  bool was_refused() const override { return stream_->refused(); }
  bool may_still_read() const override { return stream_->is_open(); }

 private:
  std::shared_ptr<Http2Origin> origin_;
  std::shared_ptr<Http2Stream> stream_;
  bool reused_;
  bool is_head_ = false;
};

}  // namespace weir::proxy
