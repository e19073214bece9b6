#include "proxy/front/exchange.hpp"

#include <algorithm>

#include "policy/content/content_rule.hpp"
#include "proxy/admission/content_inspection.hpp"
#include "proxy/admission/credential_request.hpp"
#include "proxy/admission/early_refusal.hpp"
#include "proxy/admission/redirect.hpp"
#include "proxy/content/response_scrub.hpp"
#include "proxy/credentials/aws/error_reply.hpp"
#include "proxy/front/package_response.hpp"
#include "proxy/front/token_call.hpp"
#include "proxy/limits.hpp"

namespace weir::proxy {
namespace {

using policy::Reason;

// Where a request asks to go.
struct RequestDestination {
  policy::Destination destination;
  bool tls = false;
  std::array<std::string_view, 2> named_hosts;
};

Result<RequestDestination> destination_of(const ConnectionTarget& target, const HttpRequest& request) {
  const policy::Request asked{request.method, request.target};
  if (request.method == "CONNECT")
    return Error{"CONNECT is served on the proxy port only, not inside a tunnel"};
  // HTTP/2 can put a whole URL here, which an HTTP/1 origin would heed instead of Host.
  const bool is_path =
      request.target.starts_with('/') || (request.target == "*" && request.method == "OPTIONS");
  if (!is_path || request.target.find('#') != std::string_view::npos)
    return Error{"the request target is not a path"};
  if (target.kind == ConnectionTarget::Kind::proxy && request.scheme.empty()) {
    return Error{"this is a proxy port: name it in http_proxy, or ask for a whole URL"};
  }
  if (target.kind == ConnectionTarget::Kind::tunnel ||
      (target.kind == ConnectionTarget::Kind::captured && request.authority.empty())) {
    return RequestDestination{
        {*target.host, target.port, asked}, target.tls, {request.authority, request.host}};
  }

  const auto authority = policy::HostPort::parse(request.authority);
  if (!authority) return Error{"the host or the port is malformed"};
  auto host = policy::Host::parse(authority->host);
  if (!host) return host.error();
  if (target.kind == ConnectionTarget::Kind::captured)
    return RequestDestination{{std::move(*host), target.port, asked}, false, {request.authority}};

  const auto usual_port = default_port(request.scheme).value_or(0);
  if (usual_port != 80 && usual_port != 443) return Error{"the URL's scheme must be http or https"};
  return RequestDestination{{std::move(*host), authority->port.value_or(usual_port), asked},
                            usual_port == 443};
}

class HttpExchange {
 public:
  HttpExchange(Downstream& downstream, RequestDestination asked_for, HttpRequest& request,
               DownstreamStream& client, const ConnectionTarget& target)
      : downstream_(downstream),
        request_(request),
        client_(client),
        flow_(downstream, std::move(asked_for.destination)),
        input_{.head = &request,
               .body = &client.request_body(),
               .client = &client,
               .named_hosts = asked_for.named_hosts,
               .tls = asked_for.tls,
               .fetch_dates = target.kind == ConnectionTarget::Kind::own ? nullptr : fetch_dates,
               .call_token_endpoint = call_token_endpoint,
               .token_call_for = target.token_call_for} {}

  // Gives the refusal to answer with, unless the origin's answer has begun.
  io::Task<std::optional<Refusal>> run() {
    settle_authority();
    search_for_canaries();
    auto refusal = co_await flow_.admit(input_);
    if (refusal) co_return refusal;

    if (goes_to_parent()) address_to_parent();
    if (input_.masks) {
      ask_for_searchable_response(request_);
      scrub_ = std::make_unique<ResponseScrub>(downstream_.worker.loop, std::move(input_.masks),
                                               client_.response_body());
      if (input_.credentials) scrub_->follow([this] { return input_.credentials->newer_masks(); });
    }
    if (flow_.info().package) package_ = std::make_unique<PackageResponse>(flow_, input_);
    refusal = co_await ask_origin();
    if (!refusal && is_index(*response_)) refusal = co_await filter_index();
    if (!refusal && is_redirect(*response_)) refusal = co_await judge_redirect(flow_, asked_url_, *response_);
    if (!refusal && !flow_.meter().download().admit(weight(*response_))) {
      const bool admitted = co_await flow_.meter().download().admit_later(weight(*response_));
      if (!admitted) refusal = co_await why_stopped();
    }
    if (refusal) {
      flow_.note_status(refusal->status);
      co_return refusal;
    }
    flow_.meter().allow_silence(downstream_.timeouts().idle);
    const auto whole = co_await flow_.meter().deadline().run(relay_response());
    if (!whole) flow_.stop("timed out: nothing moved in either direction");
    if (!whole.value_or(false) && !answered_) client_.abort();
    co_return std::nullopt;
  }

 private:
  // The origin gets the client's own Host, unless there is none or it is not ASCII.
  void settle_authority() {
    const auto& to = flow_.info().destination;
    const auto is_ascii = [](unsigned char c) { return c < 0x80; };
    if (request_.authority.empty() ||
        !std::all_of(request_.authority.begin(), request_.authority.end(), is_ascii)) {
      request_.authority = request_.fields.keep(policy::Url{input_.tls, to.host, to.port}.authority());
    }
    asked_url_ = {input_.tls ? "https" : "http", request_.authority, request_.target};
  }

  void search_for_canaries() {
    auto& gate = downstream_.worker.gate;
    if (!gate.canaries || (!request_.has_body && request_.upgrade.empty())) return;
    const auto refuse = [this] { flow_.see_objection(denial(Reason::canary)); };
    searched_body_ = std::make_unique<CanaryFreeBody>(
        *input_.body, request_,
        CanaryFreeBody::Context{downstream_.worker.loop, *gate.canaries, gate.body_memory,
                                downstream_.identity().name, refuse});
    input_.body = searched_body_.get();
  }

  // Few parents open a tunnel to port 80, so plain HTTP goes to one that resolves as it came to us.
  bool goes_to_parent() const { return !flow_.route().clearance && !input_.tls && request_.upgrade.empty(); }

  void address_to_parent() {
    const auto& parent = *flow_.route().parent;
    const auto authority = policy::Url{false, flow_.origin_host(), flow_.origin_port()}.authority();
    request_.target = request_.fields.keep("http://" + authority + std::string(request_.target));
    if (parent.basic_credentials.empty()) return;
    request_.fields.add("Proxy-Authorization", request_.fields.keep(authorization_for(parent)));
    // A proxy's error page may quote the request.
    std::vector<Mask> masks;
    add_masks(masks, parent.basic_credentials, std::string(parent.basic_credentials.size(), 'x'));
    if (input_.credentials) std::ranges::copy(masks, std::back_inserter(input_.credentials->use.masks));
    input_.masks = std::make_shared<const Masks>(std::move(masks), input_.masks);
  }

  // Sends the request and waits for the final head. A connection from the pool that turns out to be
  // dead, or one that the origin is closing, is replaced once if the request may be sent again.
  io::Task<std::optional<Refusal>> ask_origin() {
    auto& pool = downstream_.worker.pool;
    const ConnectionPool::Key key{flow_.route().client_serial, flow_.origin_host(), input_.tls,
                                  goes_to_parent()};
    const auto how = goes_to_parent()           ? UpstreamProtocol::to_parent
                     : !input_.tls              ? UpstreamProtocol::tcp
                     : request_.upgrade.empty() ? UpstreamProtocol::tls_with_http2
                                                : UpstreamProtocol::tls;
    const auto& clearance = flow_.route().clearance;
    const Endpoint parents_choice{IpAddress(), flow_.origin_port()};
    const auto endpoints = clearance ? clearance->endpoints() : std::span(&parents_choice, 1);
    auto lease = pool.take(key, endpoints, request_);
    for (bool is_last_try = false;; is_last_try = true) {
      if (!lease.stream) {
        auto made = co_await flow_.connect(how);
        if (made.failure) co_return std::move(made.failure);
        lease = pool.adopt(key, made.endpoint, std::move(made.connection), made.version);
      }
      flow_.see_address(lease.endpoint.address);
      if (flow_.meter().stopped()) co_return co_await why_stopped();
      origin_ = std::move(lease.stream);
      origin_->send(request_);
      if (flow_.info().content) flow_.info().content->note_sent();

      flow_.meter().allow_silence(downstream_.timeouts().response);
      auto head = co_await flow_.meter().deadline().run(final_head());
      if (flow_.meter().stopped()) co_return co_await why_stopped();
      if (!head)
        co_return flow_.failed(Refusal::failure(504, "http_response_timeout", "it did not answer in time"));
      if (*head) {
        response_ = std::move(**head);
        co_return std::nullopt;
      }
      const bool may_repeat = (origin_->was_stale() && request_.is_repeatable()) ||
                              (origin_->was_refused() && !request_.has_body);
      if (is_last_try || !may_repeat) {
        co_return flow_.failed(Refusal::failure(502, "http_protocol_error", head->error().message));
      }
    }
  }

  io::Task<Result<HttpResponse>> final_head() {
    if (request_.has_body) {
      start_upload();
    } else {
      if (request_.upgrade.empty()) origin_->request_body().finish({});
      co_await origin_->request_body().flush();  // a failure shows when the answer is read
      if (request_.upgrade.empty()) watch_client();
    }
    for (int interim = 0; interim <= limits::kInterimResponses; ++interim) {
      auto response = co_await origin_->response();
      if (!response) co_return response;
      if (auto checked = prepare(*response); !checked) co_return checked.error();
      if (response->status >= 200 || response->status == 101) co_return response;
      bool admitted = flow_.meter().download().admit(weight(*response));
      if (!admitted) admitted = co_await flow_.meter().download().admit_later(weight(*response));
      if (!admitted) break;
      client_.respond(*response);
      const bool sent = co_await client_.response_body().flush();
      if (!sent) flow_.stop("");
    }
    co_return Error{"it sent too many interim responses"};
  }

  Result<> prepare(HttpResponse& response) {
    if (response.status == 101 &&
        (request_.upgrade.empty() || !equals_ignoring_case(response.upgrade, request_.upgrade))) {
      return Error{"it switched to a protocol that was not asked for"};
    }
    if (request_.needs_upgrade && response.status / 100 == 2) return Error{"it did not open the WebSocket"};
    if (response.status == 407 && goes_to_parent()) return Error{"the parent proxy wants other credentials"};
    // It would send the client to QUIC or to another host, around the inspection.
    if (input_.tls) response.fields.remove("alt-svc");
    if (response.status == 401 && input_.credentials) {
      for (const auto& tell : input_.credentials->use.on_unauthorized) tell();
    }
    return is_index(response) ? Result<>() : watch(response);
  }

  bool is_index(const HttpResponse& response) const { return package_ && package_->is_index(response); }

  // A registry's list of versions is read to its end before the client gets any of it.
  io::Task<std::optional<Refusal>> filter_index() {
    auto refusal = co_await package_->read_index(*response_, origin_->response_body());
    if (!refusal && package_->needs_second_copy()) {
      origin_.reset();
      refusal = co_await ask_origin();
    }
    if (refusal || !is_index(*response_)) co_return refusal;
    auto ready = package_->edit_index(*response_, origin_->response_body());
    if (ready) ready = watch(*response_);
    if (ready) co_return std::nullopt;
    co_return flow_.failed(Refusal::failure(502, "http_protocol_error", ready.error().message));
  }

  // Shows the head to whatever will watch the body.
  Result<> watch(HttpResponse& response) {
    if (const auto& content = flow_.info().content;
        content && (response.status >= 200 || response.status == 101)) {
      const auto sink = content->watch_response(response, scrubbed_sink());
      if (!sink) return sink.error();
      watched_sink_ = *sink;
    }
    return scrub_ ? scrub_->clean_head(response) : Result<>();
  }

  BodySink& scrubbed_sink() { return scrub_ ? *scrub_ : client_.response_body(); }

  void start_upload() {
    upload_ = send_body();
    upload_.start(&downstream_);
  }

  // An origin may work for minutes on an answer. It should learn that nobody is waiting any more.
  void watch_client() {
    watch_ = stop_at(client_.await_loss());
    watch_.start(&downstream_);
  }

  io::Task<> stop_at(io::Task<> loss) {
    if (!loss) co_return;
    co_await loss;
    flow_.stop("");
  }

  io::Task<> send_body() {
    const auto& content = flow_.info().content;
    auto& sink = content && !request_.upgrade.empty() ? content->watch_upload(origin_->request_body())
                                                      : origin_->request_body();
    const auto end = co_await pump(*input_.body, sink, flow_.meter().upload());
    if (end == PumpEnd::done && request_.upgrade.empty()) watch_client();
    // An origin that stops reading may still have an answer, such as 413.
    if (end == PumpEnd::done || end == PumpEnd::sink_broken) co_return;
    body_is_malformed_ = end == PumpEnd::source_malformed;
    // Once the origin has answered, nothing else would record that the rest was refused.
    if (response_ && flow_.verdict().reason == Reason::canary) co_await flow_.refuse();
    flow_.stop(body_is_malformed_ ? "the request's body is malformed" : "");
  }

  io::Task<Refusal> why_stopped() {
    if (input_.credentials && !input_.credentials->body_problem.empty())
      flow_.see_objection(
          policy::content_denial({}, Reason::bad_request, {input_.credentials->body_problem}));
    if (body_is_malformed_) flow_.see_malformed_body();
    if (!flow_.verdict().allows()) co_return co_await flow_.refuse();
    // The client has left or fallen silent, which is no decision of ours.
    flow_.note_detail("the client left before the answer");
    co_return Refusal::denial(Reason::bad_request, "", "the request was cut short");
  }

  io::Task<bool> relay_response() {
    const auto& response = *response_;
    const bool switched = response.status == 101;
    flow_.note_status(response.status);
    if (scrub_) {
      scrub_->begin(*response_, [this] { client_.respond(*response_); });
    } else {
      client_.respond(response);
    }
    if (switched) start_upload();

    auto end = PumpEnd::done;
    if (response.has_body || switched) {
      auto& sink = watched_sink_ != nullptr ? *watched_sink_ : scrubbed_sink();
      auto& source =
          package_ ? package_->body_for_client(response, origin_->response_body()) : origin_->response_body();
      end = co_await pump(source, sink, flow_.meter().download());
    } else {
      auto& sink = client_.response_body();
      sink.finish({});
      const bool sent = co_await sink.flush();
      if (!sent) end = PumpEnd::sink_broken;
    }
    if (end != PumpEnd::done) {
      if (scrub_) scrub_->send_head();
      if (end != PumpEnd::cut) co_await client_.response_body().flush();
      flow_.stop(scrub_ && !scrub_->problem().empty() ? scrub_->problem() : fault_of(end, true));
      co_return false;
    }
    answered_ = !switched;
    // An origin that said yes early may still want the rest.
    if (upload_ && response.status < 300 && origin_->may_still_read()) co_await upload_;
    co_return !flow_.meter().stopped();
  }

  Downstream& downstream_;
  HttpRequest& request_;
  DownstreamStream& client_;
  Flow flow_;
  ClientInput input_;
  std::unique_ptr<BodySource> searched_body_;
  bool body_is_malformed_ = false;
  bool answered_ = false;
  policy::UrlParts asked_url_;
  std::unique_ptr<UpstreamStream> origin_;
  std::unique_ptr<ResponseScrub> scrub_;
  std::unique_ptr<PackageResponse> package_;
  BodySink* watched_sink_ = nullptr;  // a content filter's, in front of the other two
  std::optional<HttpResponse> response_;
  io::Task<> upload_;
  io::Task<> watch_;
};

}  // namespace

std::string fault_of(PumpEnd end, bool source_is_origin) {
  if (end == PumpEnd::source_malformed) return "the origin's body is malformed";
  const auto origins_fault = source_is_origin ? PumpEnd::source_broken : PumpEnd::sink_broken;
  return end == origins_fault ? "the origin broke off" : "";
}

io::Task<> send_refusal(Downstream& downstream, DownstreamStream& client, const Refusal& refusal,
                        bool for_head_request) {
  client.respond(refusal.head(for_head_request));
  auto& body = client.response_body();
  if (!for_head_request) body.put(refusal.body());
  body.finish({});
  io::Deadline deadline(downstream.worker.loop);
  deadline.set(downstream.timeouts().head);
  const auto sent = co_await deadline.run(body.flush());
  if (!sent.value_or(false)) client.abort();
}

io::Task<> exchange(Downstream& downstream, const ConnectionTarget& target, HttpRequest& request,
                    DownstreamStream& client) {
  std::optional<Refusal> refusal;
  if (auto asked_for = destination_of(target, request)) {
    // A tunnel that was dialled on a guess has paid for the first request only if the guess was right.
    if (target.kind == ConnectionTarget::Kind::captured && downstream.request_counted &&
        asked_for->destination.host != target.host)
      downstream.connection_counted = downstream.request_counted = false;
    const auto judged =
        std::make_unique<HttpExchange>(downstream, std::move(*asked_for), request, client, target);
    refusal = co_await judged->run();
  } else {
    refusal = co_await refuse_unread(downstream, audit::Event::request, Reason::bad_request,
                                     asked_for.error().message);
  }
  if (refusal && !refusal->reply) refusal->reply = aws::error_reply(request, *refusal);
  if (refusal) co_await send_refusal(downstream, client, *refusal, request.method == "HEAD");
}

}  // namespace weir::proxy
