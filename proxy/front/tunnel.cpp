#include "proxy/front/tunnel.hpp"

#include "proxy/admission/checks.hpp"
#include "proxy/front/exchange.hpp"
#include "proxy/front/http_server.hpp"
#include "proxy/http/wire_body.hpp"

namespace weir::proxy {

io::Task<FirstBytes> read_first_bytes(Connection& client, bool only_web, std::function<void()> on_first) {
  auto& input = client.input();
  const bool spoke = co_await client.await_input();
  if (!spoke) co_return FirstBytes();
  on_first();
  for (;;) {
    auto first = classify_first_bytes(input.bytes(), only_web);
    if (first.kind != FirstBytes::Kind::undecided) co_return first;
    const bool more = co_await client.read_more();
    if (!more) {
      first.kind = starts_like_tls(input.bytes()) ? FirstBytes::Kind::malformed_tls : FirstBytes::Kind::other;
      co_return first;
    }
  }
}

void refuse_without_words(Connection& client, bool speaks_tls) {
  if (speaks_tls) return client.output().append(kTlsAccessDenied);
  client.abort();
}

io::Task<std::optional<Refusal>> Tunnel::open(HttpRequest* connect, const FirstBytes* first) {
  ClientInput input{.head = connect, .first_bytes = first};
  auto refusal = co_await flow_.admit(input);
  if (refusal) co_return refusal;
  if (flow_.info().inspected) {
    tls_server_ = flow_.info().config->tls_server;
    flow_.release_route();
    co_return std::nullopt;
  }

  auto made = co_await flow_.connect();
  flow_.release_route();
  origin_ = std::move(made.connection);
  endpoint_ = made.endpoint;
  co_return std::move(made.failure);
}

io::Task<io::Task<>> Tunnel::sniff_protocol() {
  // The origin may speak first. The client's bytes wait until they have been judged.
  start_download();
  std::function<void()> hurry = [this] {
    flow_.meter().allow_silence(flow_.info().downstream.timeouts().head);
  };
  const bool only_web = admits_only_web(flow_.info(), flow_.verdict());
  const auto first =
      co_await flow_.meter().deadline().run(read_first_bytes(client_, only_web, std::move(hurry)));
  if (flow_.meter().stopped() || (!first && client_.input().empty())) {
    end(false);
    co_return io::Task<>();
  }
  // A client that closes without a word has done nothing wrong, unlike one that stalls half way.
  if (!first || first->kind != FirstBytes::Kind::undecided)
    flow_.see_first_bytes(first.value_or(FirstBytes()));

  if (!flow_.verdict().allows()) co_return turn_away(starts_like_tls(client_.input().bytes()));
  if (first->kind == FirstBytes::Kind::http ||
      (first->kind == FirstBytes::Kind::tls && flow_.info().inspected))
    co_return serve_requests(first->kind == FirstBytes::Kind::tls);
  if (origin_) co_return relay_opaque();
  co_return io::Task<>();
}

io::Task<> Tunnel::relay_opaque() {
  start_download();
  const bool in_time =
      co_await flow_.meter().deadline().run(relay(client_, *origin_, flow_.meter().upload()));
  end(in_time);
}

void Tunnel::end(bool in_time) {
  if (!in_time) flow_.stop("timed out: nothing moved in either direction");
  if (!flow_.meter().stopped()) return;
  client_.abort();
  if (origin_) origin_->abort();
}

void Tunnel::start_download() {
  flow_.meter().allow_silence(flow_.info().downstream.timeouts().idle);
  if (!origin_ || download_) return;
  download_ = relay(*origin_, client_, flow_.meter().download());
  download_.start(&flow_.info().downstream);
}

io::Task<> Tunnel::relay(Connection& from, Connection& to, ByteMeter& meter) {
  WireSource source(from);
  WireSink sink(to);
  auto end = PumpEnd::idle;
  for (;;) {
    end = co_await pump(source, sink, meter, true);
    if (end != PumpEnd::idle) break;
    co_await source.more();
  }
  const bool from_origin = &from == origin_.get();
  // The upload waits for the download. What an origin sent before it stopped reading still belongs to the
  // client.
  if (!from_origin && (end == PumpEnd::done || end == PumpEnd::sink_broken)) co_await download_;
  if (end != PumpEnd::done) flow_.stop(fault_of(end, from_origin));
}

// Bytes that wait for a budget are in the output and not yet counted, so they must not leave with later ones.
void Tunnel::drop_download() {
  download_ = {};
  client_.output().consume(client_.output().size());
}

bool Tunnel::is_origin_untouched() const {
  return origin_ && !download_.done() && flow_.info().bytes_down == 0 && client_.output().empty();
}

io::Task<> Tunnel::turn_away(bool speaks_tls) {
  drop_download();
  origin_.reset();
  co_await flow_.refuse();
  refuse_without_words(client_, speaks_tls);
}

bool Tunnel::give_way(bool to_requests) {
  if (!is_origin_untouched() || flow_.meter().stopped()) return false;
  flow_.note_detail(to_requests ? "unused, as the client went on to send requests"
                                : "unused, as the client went on to name another host");
  if (to_requests) pool_origin();
  return true;
}

void Tunnel::pool_origin() {
  const bool is_usable = is_origin_untouched();
  drop_download();
  const auto& info = flow_.info();
  if (is_usable)
    info.downstream.worker.pool.park({flow_.route().client_serial, info.destination.host}, endpoint_,
                                     std::move(origin_));
  origin_.reset();
}

io::Task<> Tunnel::serve_requests(bool tls) {
  auto& downstream = flow_.info().downstream;
  const ConnectionTarget target{ConnectionTarget::Kind::tunnel, flow_.info().destination.host,
                                flow_.info().destination.port, tls};
  pool_origin();
  flow_.hand_over_to_requests();

  auto version = HttpVersion::http1;
  if (tls) {
    flow_.meter().allow_silence(downstream.timeouts().head);
    const auto agreed = co_await flow_.meter().deadline().run(
        tls_handshake(client_, tls_server_->new_connection(*target.host)));
    if (!agreed) co_return flow_.stop("the client's TLS handshake timed out");
    if (!*agreed)
      co_return flow_.stop("the client: " + agreed->error().message + "; does it trust the gate's CA?");
    version = **agreed;
  }
  // The requests keep their own time. Only a review ends the tunnel under them.
  if (!flow_.meter().stopped()) flow_.meter().deadline().clear();
  if (version == HttpVersion::http2) {
    co_await flow_.meter().deadline().run(serve_http2(downstream, client_, target));
  } else {
    co_await flow_.meter().deadline().run(serve_http1(downstream, client_, target));
  }
  if (flow_.meter().stopped()) client_.abort();
}

}  // namespace weir::proxy
