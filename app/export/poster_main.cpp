#include "app/export/poster_main.hpp"

#include <fmt/core.h>
#include <openssl/ssl.h>
#include <sys/prctl.h>
#include <zlib.h>

#include <cerrno>
#include <csignal>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "app/export/messages.hpp"
#include "app/gate/confine.hpp"
#include "app/supervisor/spawn.hpp"
#include "base/io/task_set.hpp"
#include "base/version.hpp"
#include "dns/resolver.hpp"
#include "proxy/codec/json_reader.hpp"
#include "proxy/http/http1.hpp"
#include "proxy/tls/contexts.hpp"
#include "proxy/tls/handshake.hpp"
#include "proxy/upstream/dialer.hpp"
#include "sandbox/encoding.hpp"

namespace weir::app {
namespace {

std::string gzipped(std::string bytes) {
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

struct CollectorReply final : proxy::BodySink {
  void put(std::string_view data) override { body += data.substr(0, kMaxCollectorReplyBytes - body.size()); }
  void finish(const proxy::Fields& /*trailers*/) override {}
  io::Task<bool> flush() override { co_return true; }

  std::string body;
};

struct CollectorStream final : proxy::Http1UpstreamStream {
  using Http1UpstreamStream::Http1UpstreamStream;
  using Http1UpstreamStream::take_reusable;
};

// It has no time-outs: its parent kills it when an answer is late.
class Poster {
 public:
  explicit Poster(PosterSetup setup)
      : setup_(std::move(setup)),
        host_(policy::Host::parse(setup_.collector.host).value()),
        resolver_(
            loop_, cache_, {},
            [this](const std::string& path) { return setup_.files.read(path, dns::kMaxHostsFileBytes); }),
        tls_(setup_.collector.ca.empty() ? std::vector<std::string>() : std::vector{setup_.collector.ca},
             setup_.files, [this] { return setup_.system_roots; }) {}

  PostAnswer post(std::string body) {
    if (setup_.collector.wants_gzip) body = gzipped(std::move(body));
    PostAnswer answer;
    io::TaskSet tasks;
    loop_.post([&] { tasks.add(answer_and_stop(body, answer)); });
    loop_.run();
    return answer;
  }

 private:
  using Connected = Result<std::unique_ptr<proxy::Connection>>;

  io::Task<> answer_and_stop(std::string_view body, PostAnswer& answer) {
    try {
      const bool was_idle = idle_ != nullptr;
      answer = co_await exchange(body);
      // The collector may have closed the connection meanwhile.
      if (answer.status == 0 && was_idle) answer = co_await exchange(body);
    } catch (const Failure& failure) {
      answer = {.is_lasting = true, .text = failure.what()};
    }
    loop_.stop();
  }

  proxy::Owned<SSL> new_tls_connection() {
    auto ssl = tls_.new_connection(host_, false);
    const auto& collector = setup_.collector;
    if (collector.certificate.empty()) return ssl;
    const auto chain = proxy::read_certificates(collector.certificate, setup_.files).value();
    const auto key = proxy::read_private_key(collector.key, setup_.files).value();
    proxy::require_openssl(
        SSL_use_cert_and_key(ssl.get(), chain.front().get(), key.get(), nullptr, 1) == 1,
        fmt::format("cannot use {} as the key of {}", collector.key, collector.certificate));
    for (const auto& issuer : std::span(chain).subspan(1)) SSL_add1_chain_cert(ssl.get(), issuer.get());
    return ssl;
  }

  io::Task<Connected> connect() {
    if (idle_) co_return std::move(idle_);
    std::vector<IpAddress> addresses;
    if (const auto* name = host_.name()) {
      const dns::Resolver::DecideName allow = [](const policy::Hostname&) {
        return policy::Verdict{.decision = policy::Decision::allow};
      };
      const auto answer = co_await resolver_.search("", *name, allow);
      if (!answer->found())
        co_return Error{fmt::format("cannot look up {}: {}", name->text(), answer->error)};
      addresses = answer->addresses;
    } else {
      addresses = {*host_.address()};
    }
    // The operator names a collector as they name a store, so the same addresses are open.
    const auto clearance = policy::AddressCheck::clear_store(addresses, setup_.collector.port);
    if (!clearance) throw Failure("weir never connects to a link-local or metadata address");
    auto dialled = co_await proxy::dial(loop_, *clearance);
    if (!dialled) co_return dialled.error();
    auto connection = std::make_unique<proxy::Connection>(std::move(dialled->socket), buffers_);
    if (!setup_.collector.is_https) co_return connection;
    const auto shaken = co_await proxy::tls_handshake(*connection, new_tls_connection());
    if (shaken) co_return connection;
    auto error = shaken.error();
    if (error.code == EKEYREJECTED)
      error.message += "; if its CA is yours, name that in OTEL_EXPORTER_OTLP_CERTIFICATE";
    co_return error;
  }

  proxy::HttpRequest head_for(std::string_view body) const {
    const auto& collector = setup_.collector;
    proxy::HttpRequest request;
    request.method = "POST";
    request.authority = collector.authority;
    request.target = collector.target;
    request.has_body = true;
    request.length = body.size();
    request.fields.add("User-Agent", request.fields.keep(fmt::format("weir/{}", version())));
    for (const auto& [name, value] : collector.headers) request.fields.set(name, value);
    proxy::remove_hop_by_hop(request.fields);
    request.fields.set("Content-Type", "application/json");
    if (collector.wants_gzip) request.fields.set("Content-Encoding", "gzip");
    return request;
  }

  static PostAnswer failure(const Error& error) {
    return {.is_lasting = error.code == EKEYREJECTED, .text = error.message};
  }

  io::Task<PostAnswer> exchange(std::string_view body) {
    auto connection = co_await connect();
    if (!connection) co_return failure(connection.error());
    CollectorStream stream(std::move(*connection), false);
    stream.send(head_for(body));
    stream.request_body().put(body);
    stream.request_body().finish(proxy::Fields());
    // If this fails, a reply may still say why.
    co_await stream.request_body().flush();
    auto response = co_await stream.response();
    while (response && response->status < 200) response = co_await stream.response();
    if (!response) co_return failure(response.error());
    CollectorReply reply;
    while (stream.response_body().pour(reply).state == proxy::BodySource::State::open &&
           reply.body.size() < kMaxCollectorReplyBytes)
      co_await stream.response_body().more();
    idle_ = stream.take_reusable();
    co_return PostAnswer::of_reply(response->status, response->fields.find("retry-after").value_or(""),
                                   reply.body);
  }

  PosterSetup setup_;
  policy::Host host_;
  io::Loop loop_;
  dns::Cache cache_;
  dns::Resolver resolver_;
  proxy::TlsClient tls_;
  proxy::BufferPool buffers_;
  std::unique_ptr<proxy::Connection> idle_;
};

}  // namespace

PostAnswer PostAnswer::of_reply(int status, std::string_view retry_after, std::string_view body) {
  PostAnswer answer{.status = status, .retry_after_seconds = parse_decimal(retry_after).value_or(0)};
  const auto json = proxy::parse_json(body);
  const proxy::Json none;
  const auto& reply = json ? *json : none;
  const auto& partial = reply["partialSuccess"];
  // A 64-bit number may come as a string or as a number.
  answer.rejected = parse_decimal(partial["rejectedLogRecords"].text).value_or(0);
  auto text = status / 100 == 2 ? partial["errorMessage"].as_string() : reply["message"].as_string();
  if (text.empty() && status / 100 != 2) text = trim(body);
  // These may quote the key that they refuse.
  if (status != 401 && status != 403) answer.text = text.substr(0, kMaxCollectorTextBytes);
  return answer;
}

int poster_main() {
  ::prctl(PR_SET_NAME, kPosterProcessName);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  const PosterChannel parent((Fd(kFirstDescriptor)));
  const auto say = [&](const PostAnswer& answer) {
    parent.send({PosterMessage::answer, 0, sandbox::encode(answer)});
  };
  try {
    const auto protections = confine_gate();
    const auto setup = parent.receive();
    if (!setup) return 0;
    Poster poster(sandbox::decode<PosterSetup>(setup->text).value());
    while (auto order = parent.receive()) {
      auto answer = poster.post(std::move(order->text));
      answer.is_confined = protections.no_seccomp.empty() && protections.landlock_abi > 0;
      say(answer);
    }
    return 0;
  } catch (const std::exception& failure) {
    say({.is_lasting = true, .text = failure.what()});
    return 1;
  }
}

}  // namespace weir::app
