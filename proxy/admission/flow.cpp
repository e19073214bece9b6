#include "proxy/admission/flow.hpp"

#include "proxy/admission/checks.hpp"
#include "proxy/admission/content_inspection.hpp"

namespace weir::proxy {
namespace {

using policy::Reason;
using policy::Verdict;

// The path of every tunnel and request. Its Downstream has identified the client already. Whatever can
// be judged from the head alone comes first, so that its denial costs no budget and sends no name upstream.
constexpr auto kChecks = std::to_array<Check>({
    {checks::decide, Check::always},             // the client's rules, a redirect's grant, the token's scope
    {checks::detect_canary, Check::always},      // it carries no canary, which nobody is asked about
    {checks::ask, Check::always},                // what only lacks a rule waits for the user's answer
    {checks::match_host},                        // Host names the place that the connection is for
    {checks::match_first_bytes},                 // so does a TLS ClientHello; other protocols need a rule
    {checks::require_ca},                        // TLS that must be inspected can be
    {checks::follow_mirror, Check::always},      // from here on, the request is as the origin will get it
    {checks::limit_redirect_grant},              // a grant is for reading only
    {checks::detect_misuse, Check::always},      // no placeholder goes where its secret may not
    {checks::take_fair_share},                   // the client does not hold too many sockets
    {checks::require_log_share},                 // nor fills the log, which would rotate records away
    {checks::charge_budget},                     // connections, requests and the head's bytes
    {checks::resolve},                           // the name goes upstream, and not before
    {checks::clear_address},                     // only this makes the Clearance that the dialer needs
    {checks::judge_content},                     // content rules allow what the request does
    {checks::ask_about_content, Check::always},  // or the user does, and then the last two run again
    {checks::after_approval<checks::clear_address>},
    {checks::after_approval<checks::judge_content>},
    {checks::judge_package},       // a package is old enough, and on no deny list
    {checks::attach_credentials},  // providers put in secrets, tokens and signatures
});

}  // namespace

io::Task<std::optional<Refusal>> Flow::admit(ClientInput& input) {
  name_server(input);
  info_.credential = input.token_call_for;
  info_.is_token_call = !input.token_call_for.empty();
  Admission admission{info_, input, verdict_, &recorder_};
  co_await run_checks(kChecks, admission, verdict_);
  recorder_.note_overrun();
  if (!verdict_.allows()) {
    auto answer = co_await refuse();
    if (answer.reply) co_await info_.content->discard_body();
    co_return answer;
  }

  // No record, no traffic.
  const bool written = co_await recorder_.commit_admission();
  if (!written) {
    recorder_.admission_was_lost();
    verdict_ = denial(Reason::log_unavailable);
  }
  if (!verdict_.allows()) co_return co_await refuse();
  if (admission.failure) {
    info_.bytes_up = 0;
    co_return failed(std::move(*admission.failure));
  }
  route_ = std::move(admission.route);
  co_return std::nullopt;
}

io::Task<UpstreamConnection> Flow::connect(UpstreamProtocol how) {
  auto& downstream = info_.downstream;
  meter_.allow_silence(downstream.timeouts().connect);
  const auto host = origin_host();
  auto origin = co_await meter_.deadline().run(
      downstream.worker.connector->connect(route_, downstream.permit(), host, origin_port(), how));
  if (!origin) origin.emplace().failure = Refusal::failure(504, "connection_timeout", "connecting timed out");
  see_address(origin->endpoint.address);
  if (!verdict_.allows()) {
    origin->failure = refusal();
  } else if (origin->failure) {
    origin->failure = failed(std::move(*origin->failure));
  }
  if (origin->failure) info_.bytes_up = 0;
  co_return std::move(*origin);
}

Flow::Flow(Downstream& downstream, policy::Destination destination)
    : info_{downstream, std::move(destination)} {
  downstream.flows.push_back(*this);
}

void Flow::release_route() {
  const auto serial = route_.client_serial;
  route_ = {};
  route_.client_serial = serial;
  route_released_ = true;
}

void Flow::name_server(const ClientInput& input) {
  if (input.first_bytes != nullptr && !input.first_bytes->server_name.empty())
    info_.server_name = input.first_bytes->server_name;
}

void Flow::see_first_bytes(const FirstBytes& first) {
  ClientInput input{.first_bytes = &first};
  name_server(input);
  if (!verdict_.allows()) return;
  Admission admission{info_, input, verdict_};
  if (auto ruling = checks::match_first_bytes(admission); ruling.verdict)
    verdict_ = std::move(*ruling.verdict);
}

void Flow::see_address(const IpAddress& address) {
  if (address.is_unspecified()) return;
  info_.address = address;
  // It was cleared before the reload, and the review then may have seen another of the name's addresses.
  if (info_.later_config) review();
}

void Flow::see_malformed_body() {
  if (verdict_.allows()) verdict_ = denial(Reason::bad_request, "the request's body is malformed");
}

void Flow::see_objection(Verdict objection) {
  if (verdict_.allows() && !objection.allows()) verdict_ = std::move(objection);
}

void Flow::on_overrun(const policy::Overrun& overrun) {
  info_.overrun = overrun;
  recorder_.note_overrun();
  verdict_ = overrun.verdict();
  stop("cut: " + overrun.explain().why);
}

Verdict Flow::present_verdict() const {
  const auto& to = info_.destination;
  auto verdict = info_.downstream.decide(to, verdict_.reason == Reason::redirect_grant, info_.approvals);
  if (info_.is_token_call) verdict = checks::for_token_call(std::move(verdict));
  if (!verdict.allows()) return verdict;
  const auto mirror_of = [](const Verdict& one) {
    return one.mirror != nullptr ? one.mirror->url.to_string() : "";
  };
  const bool is_opaque = !to.request && !info_.carries_requests && !verdict_.inspect;
  if ((is_opaque && verdict.inspect) || mirror_of(verdict) != mirror_of(verdict_)) {
    return denial(Reason::protocol,
                  "its rules now call for inspection or another mirror, which takes a new connection",
                  verdict.rule);
  }
  if (info_.speaks_other && !verdict.any_protocol) return denial(Reason::protocol, {}, verdict.rule);
  if (info_.content_is_settled && verdict.needs_content()) {
    if (!info_.content) return denial(Reason::protocol, kContentRulesChanged, verdict.rule);
    verdict = info_.content->judge_again(std::move(verdict));
  }
  if (!verdict.allows() || !info_.address) return verdict;
  const auto aliases = info_.answer ? std::span(info_.answer->aliases) : std::span<const policy::Hostname>();
  auto outcome =
      info_.downstream.identity().state->address_check.clear(verdict, to, {&*info_.address, 1}, aliases);
  return outcome.clearance ? verdict : outcome.denial;
}

void Flow::review() {
  if (!verdict_.allows() || meter_.stopped()) return;
  verdict_ = present_verdict();
  info_.later_config = info_.downstream.identity().config;
  if (route_released_) info_.config = info_.later_config;
  if (verdict_.allows()) return;
  const auto answer = refusal();
  recorder_.note_denial(answer);
  stop("cut: " + answer.why);
}

Refusal Flow::refusal() const {
  auto explained = info_.overrun ? info_.overrun->explain() : policy::explain(verdict_, info_.destination);
  if (info_.downstream.is_the_gate() && verdict_.reason == Reason::private_address)
    explained.hint = kIssuerAddressHint;
  auto refusal = Refusal::denial(verdict_.reason, info_.host_and_port(), std::move(explained.why),
                                 std::move(explained.hint));
  refusal.command = info_.downstream.live_command(refusal.hint);
  // Only a client that knows of the proxy can answer a challenge.
  const bool can_authenticate =
      info_.downstream.via == (info_.destination.request ? audit::Via::http : audit::Via::connect);
  if (refusal.status == 407 && !can_authenticate) refusal.status = 403;
  return refusal;
}

io::Task<Refusal> Flow::refuse() {
  auto answer = refusal();
  if (info_.content) answer.reply = info_.content->reply_to(answer);
  // The refusal stands whether or not this could be written.
  co_await recorder_.commit_denial(answer);
  co_return answer;
}

void Flow::hand_over_to_requests() {
  info_.carries_requests = true;
  info_.permit = {};
  if (verdict_.mirror == nullptr) info_.downstream.tunnel_answer = info_.answer;
}

void Flow::note_error(std::string error) {
  if (!meter_.stopped()) recorder_.set_error(std::move(error));
}

Refusal Flow::failed(Refusal failure) {
  if (!recorder_.has_error()) recorder_.set_error(failure.why);
  recorder_.set_status(failure.status);
  failure.target = info_.host_and_port();
  return failure;
}

void Flow::stop(std::string error) {
  if (meter_.stopped()) return;
  if (!recorder_.has_error()) recorder_.set_error(std::move(error));
  meter_.stop();
}

}  // namespace weir::proxy
