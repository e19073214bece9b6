#include <poll.h>

#include <algorithm>

#include "audit/json.hpp"
#include "policy/decide/asking.hpp"
#include "policy/decide/explanation.hpp"
#include "policy/decide/lookalike.hpp"
#include "policy/file/live_rules.hpp"
#include "policy/match/rule_set.hpp"
#include "proxy/admission/checks.hpp"
#include "proxy/admission/content_inspection.hpp"

namespace weir::proxy::checks {
namespace {

using policy::Reason;
using policy::Verdict;

// What differs between a question about where a request goes and one about what it does.
struct Subject {
  // Whether the rules in force would still raise the question.
  bool (*is_open)(const FlowInfo&);
  // The verdict by those rules, for the checks that follow.
  Verdict (*decide_again)(Admission&);
};

HeldRequest held_request(const Admission& admission, const policy::Destination& to,
                         policy::OfferedRules offered, std::string credential) {
  const auto& downstream = admission.flow.downstream;
  HeldRequest held{.host = to.host.to_string(),
                   .port = to.port,
                   .program = downstream.process.program,
                   .pid = downstream.process.pid,
                   .client = downstream.identity().name,
                   .why = policy::explain(admission.verdict, admission.flow.destination).why,
                   .credential = std::move(credential),
                   .rules = std::move(offered.all),
                   .usual_rule = std::move(offered.usual)};
  held.is_new = admission.verdict.reason == Reason::not_allowed;
  if (const auto* name = to.host.name())
    held.lookalike = describe_lookalike(downstream.identity().state->client, *name);
  if (!to.request) return held;
  held.method = to.request->method;
  held.path = to.request->path.substr(0, to.request->path.find('?'));
  const auto logs_in = [](const HttpField& field) { return field.is("authorization") || field.is("cookie"); };
  const auto& fields = admission.input.head->fields;
  if (held.credential.empty() && std::any_of(fields.begin(), fields.end(), logs_in))
    held.credential = "the client's own Authorization or Cookie";
  return held;
}

void record_question(const Admission& admission, const HeldRequest& held, std::uint64_t id) {
  auto& downstream = admission.flow.downstream;
  audit::JsonMembers members;
  members.number("question", static_cast<std::int64_t>(id)).texts("rules", held.rules);
  auto record = downstream.record(audit::Event::question);
  record.reason = admission.verdict.reason;
  record.host = held.host;
  record.port = held.port;
  record.method = held.method;
  record.path = held.path;
  record.credential = held.credential;
  record.detail = held.why;
  record.extra = members.members();
  // At once, so that it comes before the record of its answer.
  downstream.worker.journal.note(record);
  downstream.worker.journal.flush();
}

// Such a client will try again, and the origin must not act twice.
bool has_given_up_on_a_write(const FlowInfo& flow) {
  const auto& request = flow.destination.request;
  if (!request || request->method == "GET" || request->method == "HEAD") return false;
  auto* connection = flow.downstream.connection;
  pollfd client{connection != nullptr ? connection->socket().fd() : -1, POLLRDHUP, 0};
  return ::poll(&client, 1, 0) > 0;
}

// A tunnel's rule is its connection's, so that it also judges the requests inside.
void allow_once(FlowInfo& flow, const std::string& rule) {
  policy::PolicyInputs inputs;
  auto rules = policy::read_live_rule({.text = rule, .origin = std::string(policy::kApprovedOnce)}, inputs);
  if (!rules) return;
  (flow.destination.request ? flow.approvals : flow.downstream.approvals)
      .push_back(std::make_shared<const policy::RuleSet>(std::move(*rules)));
}

Verdict refuse_with(Reason reason, policy::Explanation explanation) {
  return policy::content_denial({}, reason, std::move(explanation));
}

Verdict rejection(const std::string& why) {
  return refuse_with(Reason::rejected,
                     {std::string(describe(Reason::rejected)) + (why.empty() ? "" : ": " + why)});
}

// The denial that raised the question, with its advice, and why no answer has lifted it.
Verdict still_denied(const Admission& admission, Reason reason, std::string_view because) {
  auto explanation = policy::explain(admission.verdict, admission.flow.destination);
  explanation.why.append(", and ").append(because);
  return refuse_with(reason, std::move(explanation));
}

Ruling::Pending await_answer(Admission& admission, Subject subject, std::uint64_t question,
                             Duration time_left) {
  auto& flow = admission.flow;
  auto& worker = flow.downstream.worker;
  // A reload must not free what the verdict points into.
  flow.later_config = flow.downstream.identity().config;
  WaitingFlows::Place place;
  place.question = question;
  worker.waiting.add(place);
  // Whoever keeps the question ends it too, but may have been stopped.
  const auto deadline = worker.gate.time.now() + time_left;
  io::Timer timer(worker.loop, [&worker] { worker.waiting.wake(); });
  flow.error_if_abandoned = "it ended while its question was waiting";
  while (!place.resolution && worker.gate.time.now() < deadline && subject.is_open(flow)) {
    timer.set(std::chrono::ceil<Duration>(deadline - worker.gate.time.now()));
    co_await worker.waiting.wait();
  }
  flow.error_if_abandoned = {};

  const auto resolution = place.resolution.value_or(Resolution());
  if (resolution.kind == Resolution::Kind::rejected) co_return rejection(resolution.text);
  if (resolution.kind == Resolution::Kind::unanswered && subject.is_open(flow))
    co_return still_denied(admission, Reason::unanswered, describe(Reason::unanswered));
  if (resolution.kind == Resolution::Kind::approved_once) allow_once(flow, resolution.text);
  auto verdict = subject.decide_again(admission);
  if (!verdict.allows() || !has_given_up_on_a_write(flow)) co_return verdict;
  co_return refuse_with(Reason::unanswered, {"the client had left when the answer came"});
}

Ruling hold(Admission& admission, Subject subject, const HeldRequest& held) {
  auto& gate = admission.flow.downstream.worker.gate;
  if (held.rules.empty() || !gate.log.available()) return {};
  const auto asked = gate.options.ask(held);
  if (asked.kind == Asked::Kind::rejected) return rejection(asked.why);
  if (asked.kind == Asked::Kind::not_asked)
    return still_denied(admission, admission.verdict.reason, asked.why);
  if (asked.kind == Asked::Kind::asked) record_question(admission, held, asked.question);
  return await_answer(admission, subject, asked.question, asked.time_left);
}

bool lacks_a_rule(const FlowInfo& flow) {
  return flow.downstream.may_ask(flow.downstream.decide(flow.destination), flow.destination);
}

Verdict decide_destination_again(Admission& admission) {
  admission.flow.config = admission.flow.downstream.identity().config;
  return decide(admission).verdict.value_or(Verdict());
}

Broker::Claim claim_of(const Admission& admission) {
  const auto& flow = admission.flow;
  const auto* head = admission.input.head;
  if (head == nullptr || flow.config->policy->credentials.empty()) return {};
  const auto* mirror = admission.verdict.mirror;
  const policy::Destination to{flow.origin_host(admission.verdict), flow.origin_port(admission.verdict),
                               flow.destination.request};
  return flow.config->broker.judge(flow.downstream.identity().state->client, to,
                                   mirror != nullptr ? mirror->url.tls : admission.input.tls, head->fields);
}

// Those that a request inside the tunnel could be given.
std::string credentials_for_tunnel(const FlowInfo& flow) {
  std::string names;
  for (const auto& credential : flow.downstream.identity().state->client.credentials) {
    if (credential->covers(flow.destination)) names += (names.empty() ? "" : ", ") + credential->name;
  }
  return names;
}

bool is_over_budget(const Downstream& downstream) {
  auto& budget = downstream.identity().budget();
  return (!downstream.request_counted && budget.is_used_up(policy::Resource::requests)) ||
         (!downstream.connection_counted && budget.is_used_up(policy::Resource::connections)) ||
         budget.is_used_up(policy::Resource::upload) || budget.is_used_up(policy::Resource::download);
}

std::optional<policy::ContentQuestion> question_about(const FlowInfo& flow, const Verdict& verdict) {
  const auto& downstream = flow.downstream;
  if (!downstream.worker.gate.options.ask) return std::nullopt;
  auto question = policy::content_question(downstream.identity().state->client, verdict, flow.destination);
  if (!question || question->place.request || question->place.host.address() == nullptr) return question;
  return downstream.may_ask(downstream.decide(question->place), question->place) ? question : std::nullopt;
}

bool lacks_a_content_rule(const FlowInfo& flow) {
  auto verdict = flow.downstream.decide(flow.destination, false, flow.approvals);
  return question_about(flow, flow.content->judge_again(std::move(verdict))).has_value();
}

// The earlier checks have addressed the request and claimed its secrets by the rules of that time.
Verdict decide_content_again(Admission& admission) {
  auto& flow = admission.flow;
  auto verdict = flow.downstream.decide(flow.destination, false, flow.approvals);
  const bool has_same_origin = flow.origin_host(verdict) == flow.origin_host(admission.verdict) &&
                               flow.origin_port(verdict) == flow.origin_port(admission.verdict);
  flow.later_config = flow.downstream.identity().config;
  flow.content_was_approved = true;
  if (!verdict.allows()) return verdict;
  if (!has_same_origin || (!verdict.needs_content() && !flow.credential.empty()))
    return denial(Reason::protocol, kContentRulesChanged, verdict.rule);
  verdict.reason = Reason::approved;
  return verdict;
}

}  // namespace

Ruling ask(Admission& admission) {
  const auto& flow = admission.flow;
  const auto& downstream = flow.downstream;
  if (admission.verdict.allows() || !downstream.may_ask(admission.verdict, flow.destination)) return {};
  // Nobody is asked about what a later check would refuse whatever the answer.
  const auto claim = claim_of(admission);
  if (!claim.misuse.empty() || is_over_budget(downstream) || match_host(admission).verdict) return {};
  auto offered = policy::offer_rules(downstream.identity().state->client, admission.verdict, flow.destination,
                                     flow.config->tls_server != nullptr);
  auto credential = flow.destination.request ? claim.names : credentials_for_tunnel(flow);
  return hold(admission, {lacks_a_rule, decide_destination_again},
              held_request(admission, flow.destination, std::move(offered), std::move(credential)));
}

Ruling ask_about_content(Admission& admission) {
  const auto& flow = admission.flow;
  const auto& verdict = admission.verdict;
  auto question = flow.content ? question_about(flow, verdict) : std::nullopt;
  if (!question) return {};
  // No secret goes where a provider would fetch.
  auto held = held_request(admission, question->place, std::move(question->offered),
                           question->place.request ? flow.credential : "");
  for (const auto& action : verdict.content_denial->actions)
    held.action += (held.action.empty() ? "" : ", ") + action.to_string();
  return hold(admission, {lacks_a_content_rule, decide_content_again}, held);
}

}  // namespace weir::proxy::checks
