#include "proxy/door/passage.hpp"

#include <cerrno>

#include "audit/overrun.hpp"
#include "proxy/door/dialer.hpp"
#include "proxy/limits.hpp"

namespace weir::proxy {
namespace {

using audit::Event;
using policy::Reason;
using policy::Resource;
using policy::Verdict;

Refusal lookup_failure(const dns::Answer& answer) {
  const bool timed_out = answer.status == dns::Answer::Status::timed_out;
  return Refusal::failure(timed_out ? 504 : 502, timed_out ? "dns_timeout" : "dns_error", answer.error);
}

Refusal connect_failure(const Error& error) {
  switch (error.code) {
    case ECONNREFUSED:
      return Refusal::failure(502, "connection_refused", error.message);
    case ETIMEDOUT:
      return Refusal::failure(504, "connection_timeout", error.message);
    case EMFILE:
    case ENFILE:
      return Refusal::failure(503, "connection_limit_reached", error.message);
    default:
      return Refusal::failure(502, "destination_ip_unroutable", error.message);
  }
}

bool may_be_granted(const policy::Destination& to) {
  return !to.request || to.request->method == "GET" || to.request->method == "HEAD";
}

}  // namespace

std::string_view recorded_part(std::string_view target, const policy::Policy& policy) {
  return policy.audit.query ? target : target.substr(0, target.find('?'));
}

io::Task<Cleared> resolve_and_check(Caller& caller, const Verdict& verdict, const policy::Destination& to) {
  Cleared cleared;
  dns::SharedAnswer answer;
  if (const auto* name = (verdict.mirror != nullptr ? verdict.mirror->url.host : to.host).name()) {
    cleared.overrun = caller.account->budget.spend_name(*name, verdict);
    if (cleared.overrun) co_return cleared;
    answer = caller.worker.resolver.cached(*name);
    if (!answer && !caller.worker.shared.log.available()) {
      cleared.denial = Verdict::deny(Reason::log_unavailable);
      co_return cleared;
    }
    if (!answer) answer = co_await caller.worker.resolver.lookup(*name);
    if (answer->status == dns::Answer::Status::overloaded) cleared.denial = Verdict::deny(Reason::overloaded);
    if (!answer->found() && !cleared.denial) cleared.failure = lookup_failure(*answer);
    if (!answer->found()) co_return cleared;
  }
  const auto& check = caller.account->address_check;
  auto outcome =
      answer ? check.clear(verdict, to, answer->addresses, answer->aliases) : check.clear(verdict, to);
  cleared.clearance = std::move(outcome.clearance);
  if (!cleared.clearance) cleared.denial = std::move(outcome.denial);
  co_return cleared;
}

io::Task<Refusal> refuse_unread(Caller& caller, Event event, Reason reason, std::string why, int status) {
  auto refusal = Refusal::denial(reason, "", std::move(why));
  if (status != 0) refusal.status = status;
  auto record = caller.record(event);
  record.decision = policy::Decision::deny;
  record.reason = reason;
  record.status = static_cast<unsigned>(refusal.status);
  record.detail = refusal.why;
  co_await caller.worker.journal.commit(record);
  co_return refusal;
}

Passage::Passage(Caller& caller, policy::Destination destination)
    : caller_(caller),
      destination_(std::move(destination)),
      verdict_(Verdict::deny(Reason::unauthenticated)),
      id_(caller.worker.shared.log.next_id()),
      deadline_(caller.worker.loop),
      progress_(caller.worker.loop, [this] { note_counts(Event::progress); }) {
  if (const auto* address = destination_.host.address()) address_text_ = address->to_string();
  if (caller.account == nullptr) return;
  const auto& client = caller.account->client;
  verdict_ = client.decide(destination_);
  const auto hop = caller.worker.shared.redirects.find(client, destination_, started_);
  previous_ = hop.previous;
  if (hop.granted && may_be_granted(destination_)) verdict_ = client.with_redirect_grant(std::move(verdict_));
}

Passage::~Passage() {
  // Its name may have gone to the resolver, so a client that leaves early does not escape the log.
  if (stage_ == Stage::resolving) caller_.worker.journal.note(decision_record());
  if (stage_ == Stage::resolving || opened_) note_counts(Event::end);
}

void Passage::overrule(Reason reason, std::string_view why) {
  // A metadata attempt stays one, and another denial gives way only to an alert.
  if (verdict_.reason == Reason::metadata || (!verdict_.allows() && !policy::is_alert(reason))) return;
  verdict_ = Verdict::deny(reason, reason == Reason::protocol ? verdict_.rule : nullptr);
  verdict_.detail = why;
}

audit::Record Passage::record(Event event) const {
  auto record = caller_.record(event);
  record.id = id_;
  record.host = destination_.host.name() != nullptr ? destination_.host.name()->text() : address_text_;
  record.port = destination_.port;
  record.address = address_;
  record.server_name = server_name_;
  return record;
}

audit::Record Passage::decision_record() const {
  auto decision = record(destination_.request ? Event::request : Event::connect);
  decision.previous = previous_;
  decision.decision = verdict_.decision;
  decision.reason = verdict_.reason;
  decision.rule = verdict_.rule_label();
  decision.credential = credential_;
  if (verdict_.address) decision.address = verdict_.address;
  if (const auto& request = destination_.request) {
    decision.method = request->method;
    decision.path = recorded_part(request->path, *caller_.worker.shared.policy);
    if (decision.path.size() < request->path.size())
      decision.query_bytes = request->path.size() - decision.path.size() - 1;
  }
  return decision;
}

void Passage::note_counts(Event event) {
  auto counts = record(event);
  counts.source.reset();
  counts.status = status_;
  if (counts_bytes_) {
    counts.bytes_up = upload_.bytes;
    counts.bytes_down = download_.bytes;
  }
  counts.duration_ms = std::chrono::duration_cast<Duration>(Clock::now() - started_).count();
  counts.error = error_;
  counts.detail = detail_;
  caller_.worker.journal.note(counts);
}

void Passage::exceed(const policy::Overrun& overrun) {
  audit::note_overrun(caller_.worker.journal, overrun, record(Event::limit));
  overrun_ = overrun;
  verdict_ = overrun.verdict();
}

void Passage::charge(std::uint64_t head_bytes) {
  const auto spend = [&](Resource resource, std::uint64_t amount) {
    if (!verdict_.allows()) return false;
    if (const auto overrun = caller_.account->budget.spend(resource, amount, verdict_)) exceed(*overrun);
    return verdict_.allows();
  };
  if (!caller_.connection_counted) caller_.connection_counted = spend(Resource::connections, 1);
  if (destination_.request) {
    if (!std::exchange(caller_.request_counted, false)) spend(Resource::requests, 1);
    if (spend(Resource::upload, head_bytes)) upload_.bytes = head_bytes;
  } else if (!verdict_.inspect) {
    caller_.request_counted = spend(Resource::requests, 1);
  }
}

io::Task<std::optional<Refusal>> Passage::admit(std::uint64_t head_bytes) {
  if (verdict_.allows()) charge(head_bytes);
  if (!verdict_.allows()) co_return co_await refuse();

  stage_ = Stage::resolving;
  auto cleared = co_await resolve_and_check(caller_, verdict_, destination_);
  if (cleared.overrun) exceed(*cleared.overrun);
  if (cleared.denial) verdict_ = std::move(*cleared.denial);
  if (!verdict_.allows()) co_return co_await refuse();
  if (cleared.clearance) address_ = cleared.clearance->endpoints().front().address;

  stage_ = Stage::admitted;
  opened_ = true;
  const auto decision = decision_record();
  const bool written = co_await caller_.worker.journal.commit(decision);
  if (!written) {
    opened_ = false;
    verdict_ = Verdict::deny(Reason::log_unavailable);
    co_return co_await refuse();
  }
  if (cleared.failure) {
    upload_.bytes = 0;
    co_return failed(std::move(*cleared.failure));
  }
  clearance_ = std::move(cleared.clearance);
  co_return std::nullopt;
}

io::Task<Refusal> Passage::refuse() {
  stage_ = Stage::refused;
  auto explained = overrun_ ? overrun_->explain() : policy::explain(verdict_, destination_);
  auto refusal = Refusal::denial(verdict_.reason, destination_.host.with_port(destination_.port),
                                 std::move(explained.why), std::move(explained.hint));
  auto decision = decision_record();
  decision.detail = refusal.why;
  decision.hint = refusal.hint;
  if (!opened_) decision.status = static_cast<unsigned>(refusal.status);
  // The refusal stands whether or not this could be written.
  co_await caller_.worker.journal.commit(decision);
  co_return refusal;
}

Refusal Passage::failed(Refusal failure) {
  if (error_.empty()) error_ = failure.why;
  note_status(failure.status);
  failure.target = destination_.host.with_port(destination_.port);
  return failure;
}

io::Task<Passage::Origin> Passage::connect_in_any_time(const policy::Host* tls_name, bool offer_http2) {
  Origin origin;
  auto dialled = co_await dial(caller_.worker.loop, clearance());
  if (!dialled) {
    origin.failure = connect_failure(dialled.error());
    co_return origin;
  }
  origin.endpoint = dialled->endpoint;
  address_ = origin.endpoint.address;
  origin.channel = std::make_unique<Channel>(std::move(dialled->socket), caller_.worker.spares);
  if (tls_name == nullptr) co_return origin;

  const auto version = co_await shake_hands(
      *origin.channel, caller_.worker.shared.tls_client.new_connection(*tls_name, offer_http2));
  if (version) {
    origin.version = *version;
  } else {
    const bool untrusted = version.error().code == EKEYREJECTED;
    origin.failure = Refusal::failure(502, untrusted ? "tls_certificate_error" : "tls_protocol_error",
                                      version.error().message);
    if (untrusted) origin.failure->hint = "if its CA is yours, name that in tls.trust";
  }
  co_return origin;
}

io::Task<Passage::Origin> Passage::connect(const policy::Host* tls_name, bool offer_http2) {
  allow_silence(caller_.timeouts().connect);
  auto origin = co_await deadline_.run(connect_in_any_time(tls_name, offer_http2));
  if (!origin) origin.emplace().failure = Refusal::failure(504, "connection_timeout", "connecting timed out");
  if (origin->failure) {
    origin->failure = failed(std::move(*origin->failure));
    upload_.bytes = 0;
  }
  co_return std::move(*origin);
}

void Passage::allow_silence(Duration patience) {
  patience_ = patience;
  deadline_.set(stopped_ ? Duration::zero() : patience);
}

void Passage::stop(std::string error) {
  if (std::exchange(stopped_, true)) return;
  if (error_.empty()) error_ = std::move(error);
  deadline_.set(Duration::zero());
}

bool Passage::Counter::admit(std::uint64_t more) {
  if (passage.stopped_) return false;
  if (const auto overrun = passage.caller_.account->budget.take(resource, more, passage.verdict_).overrun) {
    passage.exceed(*overrun);
    passage.stop("cut: " + overrun->explain().why);
    return false;
  }
  bytes += more;
  passage.deadline_.set(passage.patience_);
  if (!passage.progress_.is_set()) passage.progress_.set(limits::kProgressInterval);
  return true;
}

}  // namespace weir::proxy
