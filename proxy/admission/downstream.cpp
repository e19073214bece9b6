#include "proxy/admission/downstream.hpp"

#include "policy/decide/asking.hpp"
#include "policy/decide/explanation.hpp"
#include "proxy/limits.hpp"

namespace weir::proxy {
namespace {

policy::Client with_approvals(policy::Client client, const Approvals& approvals) {
  client.allow.insert(client.allow.end(), approvals.begin(), approvals.end());
  return client;
}

}  // namespace

Downstream::Downstream(WorkerContext& thread, const Endpoint& from) : worker(thread), lifetime_(thread.loop) {
  worker.downstreams.push_back(*this);
  ++*worker.gate.open_connections;
  show_source(from);
}

Downstream::Downstream(WorkerContext& thread, Identity own)
    : worker(thread),
      identity_(std::move(own)),
      permit_(worker.gate.limiter.take(share_key("", IpAddress()))),
      lifetime_(thread.loop),
      is_the_gate_(true) {
  ++*worker.gate.open_connections;
}

Downstream::~Downstream() {
  --*worker.gate.open_connections;
}

std::unique_ptr<Downstream> Downstream::twin() const {
  auto other = std::make_unique<Downstream>(worker, source_);
  other->proofs_ = proofs_;
  other->identify_anew(identity_);
  other->via = via;
  other->process = process;
  other->connection_counted = true;
  return other;
}

void Downstream::show_source(const Endpoint& from) {
  source_ = from;
  identify_anew(identity_);
}

void Downstream::show_certificate(std::string name) {
  proofs_.certificate_name = std::move(name);
  identify_anew(identity_);
}

void Downstream::show_token(std::string token) {
  // Checking a signature costs several requests' worth, so a repeated token is not checked again.
  const bool is_repeated = token == proofs_.token;
  if (is_repeated && !identity_.token_is_in_doubt(worker.gate.time) && !identity_.barred) return;
  proofs_.token = std::move(token);
  identify_anew(is_repeated ? identity_ : Identity());
}

void Downstream::identify_anew(const Identity& before) {
  identity_ = identify(worker, source_.address, proofs_, before);
  // The name in a token that was not accepted is only a claim.
  const auto name = identity_.state != nullptr ? std::string_view(identity_.name) : std::string_view();
  if (const auto key = share_key(name, source_.address); !permit_.belongs_to(key))
    permit_ = worker.gate.limiter.take(key);
  if (identity_.token) watch_token();
}

// A token ends by the date, which may be set at any time, so the wait is in short steps.
void Downstream::watch_token() {
  if (!identity_.token) return;
  const auto left = std::chrono::ceil<Duration>(identity_.token->expires - worker.gate.time.date());
  if (!token_watch_) {
    token_watch_ = std::make_unique<io::Timer>(worker.loop, [this] {
      if (identity_.token_is_in_doubt(worker.gate.time)) return review();
      watch_token();
    });
  }
  token_watch_->set(std::min(left, limits::kTokenCheckInterval));
}

policy::Verdict Downstream::decide(const policy::Destination& to, bool granted, const Approvals& more) const {
  if (identity_.barred) {
    auto verdict =
        policy::Verdict::deny(policy::is_metadata(to.host) ? policy::Reason::metadata : *identity_.barred);
    if (verdict.reason == *identity_.barred) verdict.detail = identity_.detail;
    return verdict;
  }
  const auto& client = identity_.state->client;
  auto verdict = approvals.empty() && more.empty()
                     ? client.decide(to)
                     : with_approvals(with_approvals(client, approvals), more).decide(to);
  // The copy with the approvals is gone.
  if (verdict.client != nullptr) verdict.client = &client;
  if (verdict.reason == policy::Reason::rule && policy::is_approval(verdict.rule->origin()))
    verdict.reason = policy::Reason::approved;
  const bool only_reads = !to.request || to.request->method == "GET" || to.request->method == "HEAD";
  if (granted && only_reads) verdict = client.with_redirect_grant(std::move(verdict));
  if (identity_.token) verdict = identity_.token->narrow(std::move(verdict), to);
  return verdict;
}

bool Downstream::may_ask(const policy::Verdict& denial, const policy::Destination& to) const {
  if (!worker.gate.options.ask || identity_.barred || !policy::may_ask(identity_.state->client, denial, to))
    return false;
  policy::Verdict approved{.decision = policy::Decision::allow, .reason = policy::Reason::approved};
  if (identity_.token) approved = identity_.token->narrow(std::move(approved), to);
  if (!approved.allows() || to.host.address() == nullptr) return approved.allows();
  // This check also knows the machine's own addresses, which may be public ones.
  approved.reason = policy::Reason::redirect_grant;
  return identity_.state->address_check.clear(approved, to).clearance.has_value();
}

std::string Downstream::live_command(std::string_view hint) const {
  return policy::live_command(hint, worker.gate.options.ctl_flags, identity_.name);
}

audit::Record Downstream::record(audit::Event event) const {
  audit::Record record{.event = event,
                       .client = identity_.name,
                       .source = source_,
                       .pid = process.pid,
                       .program = process.program,
                       .via = via};
  record.token_id = identity_.token_id;
  record.claims = identity_.claims;
  if (is_the_gate_) record.source.reset();
  return record;
}

void Downstream::review() {
  const auto before = identity_;
  identify_anew(identity_);
  // What is under way is about to be cut, and needs its client's state until then.
  if (identity_.state == nullptr && before.state != nullptr) {
    identity_ = {before.config,   before.state,     nullptr,          before.name,
                 before.token_id, identity_.barred, identity_.detail, before.claims};
  }
  for (auto* link = flows.next(); link != &flows; link = link->next()) static_cast<Member*>(link)->review();
  if (identity_.barred && !before.barred && flows.alone()) hang_up();
}

void Downstream::on_failure(const std::exception_ptr& failure) {
  const auto error = io::report_failure(failure);
  has_failed_ = true;
  hang_up();
  for (auto* link = flows.next(); link != &flows; link = link->next())
    static_cast<Member*>(link)->stop(error);
  if (!flows.alone()) return;
  // No flow is left whose `end` could say why.
  auto end = record(audit::Event::end);
  end.id = worker.gate.log.next_id();
  end.error = error;
  worker.journal.note(end);
}

std::string Downstream::memory_key() const {
  // Not the permit's key, which in a box would change with each address on its loopback.
  const auto place = share_key("", worker.gate.identity_of(source_));
  return identity_.state != nullptr ? identity_.name + " " + place : place;
}

std::size_t Downstream::backlog() const {
  if (connection == nullptr) return 0;
  std::size_t of_flows = 0;
  for (auto* link = flows.next(); link != &flows && !speaks_http2; link = link->next())
    of_flows += static_cast<Member*>(link)->backlog();
  // A download's backlog is what lies in the output.
  return connection->input().footprint() + std::max(connection->output().footprint(), of_flows);
}

void Downstream::shed() {
  auto denial = record(audit::Event::connect);
  denial.decision = policy::Decision::deny;
  denial.reason = policy::Reason::overloaded;
  denial.detail =
      "over 32 MiB of the client's requests and responses wait to be read; read the responses, or open fewer "
      "connections at once";
  worker.journal.note(denial);
  has_failed_ = true;
  hang_up();
  for (auto* link = flows.next(); link != &flows; link = link->next())
    static_cast<Member*>(link)->stop(std::string(denial.detail));
}

bool Downstream::is_idle() const {
  for (auto* link = flows.next(); link != &flows; link = link->next()) {
    if (!static_cast<Member*>(link)->carries_requests()) return false;
  }
  return true;
}

}  // namespace weir::proxy
