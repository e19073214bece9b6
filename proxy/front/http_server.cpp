#include "proxy/front/http_server.hpp"

#include <cerrno>

#include <fmt/core.h>

#include "base/io/task_set.hpp"
#include "proxy/admission/early_refusal.hpp"
#include "proxy/front/exchange.hpp"
#include "proxy/front/key_fetch.hpp"
#include "proxy/http/http1.hpp"
#include "proxy/http/http2.hpp"
#include "proxy/limits.hpp"

namespace weir::proxy {
namespace {

io::Task<Refusal> bad_request(Downstream& downstream, std::string why, int status) {
  return refuse_unread(downstream, audit::Event::request, policy::Reason::bad_request, std::move(why),
                       status);
}

// Waits for the first byte of a request. Some clients send a blank line behind a body.
io::Task<bool> await_request(Connection& client, bool is_first) {
  auto& input = client.input();
  while (input.empty() || (!is_first && input.bytes() == "\r\n")) {
    const bool more = co_await client.read_more();
    if (!more) co_return false;
  }
  co_return true;
}

// Reads one request and sees it through. False if no other may follow.
io::Task<bool> serve_one(Downstream& downstream, Connection& client, const ConnectionTarget& target,
                         io::Deadline& deadline, std::optional<HttpRequest>& connect) {
  deadline.set(downstream.timeouts().head);
  const auto size = co_await deadline.run(read_head(client));
  std::optional<Refusal> refusal;
  if (!size) {
    refusal = co_await bad_request(downstream, "the head did not come in time", 408);
  } else if (!*size) {
    refusal =
        co_await bad_request(downstream, size->error().message, size->error().code == EMSGSIZE ? 431 : 400);
  } else {
    Http1Terms terms;
    auto request = parse_request(client.input().bytes().substr(0, **size), terms);
    client.input().consume(**size);
    if (request && target.kind == ConnectionTarget::Kind::proxy) {
      downstream.show_token(token_in(request->proxy_authorization));
      if (downstream.identity().lacks_key) co_await await_issuer_keys(downstream);
    }
    if (downstream.worker.draining || downstream.permit().exceeds_share()) terms.keep_alive = false;
    if (request && request->method == "CONNECT" && target.kind == ConnectionTarget::Kind::proxy) {
      connect = std::move(*request);
      co_return false;
    }
    if (request) {
      Http1DownstreamStream stream(client, *request, terms);
      co_await exchange(downstream, target, *request, stream);
      co_return stream.reusable();
    }
    refusal = co_await bad_request(downstream, request.error().message, 400);
  }
  co_await send_refusal(downstream, client, *refusal);
  co_return false;
}

io::Task<> answer_stream(Downstream& downstream, const ConnectionTarget& target,
                         const std::shared_ptr<Http2Stream>& stream, ClientStreams::Counts& counts) {
  const ClientStreams::Slot slot(counts);
  auto head = co_await stream->head();
  Http2DownstreamStream client(stream);
  // A refusal in words takes memory until it is read, so only one connection's worth of them may wait.
  if (slot.number() > limits::kClientStreams + limits::kHttp2Streams) {
    note_reset(downstream, target.host.value(), target.port, policy::Reason::overloaded,
               "the client has too many streams open; ask for fewer at once");
    client.abort();
    co_return;
  }
  if (head->too_large) {
    const auto refusal = co_await bad_request(downstream, "the header list is larger than 64 KiB", 431);
    co_await send_refusal(downstream, client, refusal);
  } else if (slot.number() > limits::kClientStreams) {
    auto why =
        fmt::format("the client has {} HTTP/2 streams open; ask for fewer at once", limits::kClientStreams);
    const auto refusal =
        co_await refuse_unread(downstream, audit::Event::request, policy::Reason::overloaded, std::move(why));
    co_await send_refusal(downstream, client, refusal);
  } else {
    auto request = to_request(std::move(*head));
    co_await exchange(downstream, target, request, client);
  }
  if (!stream->is_receiving()) co_return;
  // RFC 9113 section 8.1 allows a reset at once, but curl and others then lose the answer to their upload.
  io::Deadline linger(downstream.worker.loop);
  linger.set(limits::kLinger);
  co_await linger.run(stream->discard_input());
}

// The streams of one connection. It is idle only while it has none.
class Http2Server {
 public:
  Http2Server(Downstream& downstream, Connection& client, const ConnectionTarget& target)
      : downstream_(downstream),
        target_(target),
        idle_(downstream.worker.loop),
        session_(
            client, [this](const auto& stream) { streams_.add(serve_stream(stream)); },
            [this](std::string_view fault) { note(policy::Reason::bad_request, fault); }) {
    counts_ = downstream.worker.gate.client_streams.of(downstream.memory_key());
    session_.limit_unread(counts_, [this] {
      note(policy::Reason::overloaded,
           "too many of the client's responses or uploads wait to be read; read the responses, or ask for "
           "fewer at once");
    });
  }

  io::Task<> run() {
    idle_.set(downstream_.timeouts().head);
    downstream_.speaks_http2 = true;
    auto goodbye = go_away_at_drain();
    goodbye.start(&downstream_);
    const auto outcome = co_await idle_.run(session_.run());
    idle_.set(downstream_.timeouts().idle);
    co_await idle_.run(await_last_stream());
    streams_.clear();
    if (!outcome) session_.go_away();
    if (outcome && !*outcome) co_await bad_request(downstream_, outcome->error().message, 400);
  }

 private:
  void note(policy::Reason reason, std::string_view why) {
    note_reset(downstream_, target_.host.value(), target_.port, reason, why);
  }

  io::Task<> go_away_at_drain() {
    if (!downstream_.worker.draining) co_await downstream_.worker.drain_begun.wait();
    session_.go_away();
  }

  // A stream that has closed in good order may still be handing its body to a slow origin.
  io::Task<> await_last_stream() {
    while (streams_.size() > 0) co_await stream_ended_.wait();
  }

  io::Task<> serve_stream(std::shared_ptr<Http2Stream> stream) {  // NOLINT(*-value-param): the task owns it
    idle_.clear();
    co_await stream->abandoned().run(answer_stream(downstream_, target_, stream, *counts_));
    if (streams_.size() == 1) idle_.set(downstream_.timeouts().idle);
    stream_ended_.notify();
  }

  Downstream& downstream_;
  const ConnectionTarget& target_;
  std::shared_ptr<ClientStreams::Counts> counts_;
  io::Deadline idle_;
  io::Signal stream_ended_{downstream_.worker.loop};
  Http2Session session_;
  io::TaskSet streams_{&downstream_};
};

}  // namespace

io::Task<std::optional<HttpRequest>> serve_http1(Downstream& downstream, Connection& client,
                                                 const ConnectionTarget& target) {
  io::Deadline deadline(downstream.worker.loop);
  std::optional<HttpRequest> connect;
  for (bool is_first = true;;) {
    // Only a client that has been let through something may keep a connection idle for long.
    deadline.set(downstream.connection_counted ? downstream.timeouts().idle : downstream.timeouts().head);
    const auto has_request = co_await deadline.run(await_request(client, std::exchange(is_first, false)));
    if (!has_request.value_or(false)) break;
    const bool reusable = co_await serve_one(downstream, client, target, deadline, connect);
    if (!reusable) break;
  }
  co_return connect;
}

io::Task<> serve_http2(Downstream& downstream, Connection& client, const ConnectionTarget& target) {
  Http2Server server(downstream, client, target);
  co_await server.run();
}

io::Task<> send_refusal(Downstream& downstream, Connection& client, const Refusal& refusal, bool keep_alive) {
  const HttpRequest none;
  const Http1Terms terms{.keep_alive = keep_alive};
  Http1DownstreamStream stream(client, none, terms);
  co_await send_refusal(downstream, stream, refusal);
  if (!stream.reusable() && keep_alive) client.abort();
}

}  // namespace weir::proxy
