#include "dns/server/responder.hpp"

#include <algorithm>

#include "audit/overrun.hpp"
#include "base/dns_type.hpp"
#include "policy/decide/address_check.hpp"
#include "policy/decide/asking.hpp"
#include "policy/decide/explanation.hpp"
#include "policy/decide/lease.hpp"

namespace weir::dns {
namespace {

using policy::Reason;
using policy::Verdict;

constexpr std::uint32_t kMadeUpTtlSeconds = 60;

void reply_with(Exchange& exchange, const Reply& reply) {
  const auto limit = exchange.transport == Transport::udp ? exchange.query.max_udp_reply() : kMaxMessageBytes;
  write_reply(exchange.reply, exchange.query, reply, limit);
  exchange.next = Exchange::Next::reply;
  exchange.reservation.reset();
}

Reply failure(ExtendedError error, std::string_view text) {
  return {.rcode = Rcode::server_failure, .error = error, .error_text = text};
}

audit::Record attempt_of(const Exchange& exchange) {
  audit::Record record{.event = audit::Event::dns,
                       .id = exchange.id,
                       .source = exchange.source,
                       .via = audit::Via::dns,
                       .host = exchange.name_text};
  if (exchange.asker) {
    record.client = exchange.asker->client->name;
    record.pid = exchange.asker->pid;
    record.program = exchange.asker->program;
  }
  return record;
}

// All whom the policy does not know are one party, so that they cannot crowd its clients out.
std::string party_asking(const Exchange& exchange) {
  return exchange.asker ? share_key(exchange.asker->client->name, exchange.source.address) : "strangers";
}

// Observe mode tells what enforcing would need.
policy::Explanation explain_allowed(const Exchange& exchange) {
  if (exchange.verdict.decision == policy::Decision::allow) return {};
  return explain(exchange.verdict, *exchange.name);
}

// Who stands in for a host that the gate never dials itself, and that may not resolve here at all.
std::string_view stand_in_for(const policy::NetworkSettings& network, const policy::Hostname& name) {
  if (std::ranges::find(network.mirrors, name, &policy::Mirror::host) != network.mirrors.end())
    return "a mirror";
  const auto* parent = network.parent_proxy ? network.parent_for(name) : nullptr;
  return parent != nullptr && parent->resolves ? "the parent proxy" : "";
}

// One of 198.18.0.0/16, which leads nowhere (RFC 2544), and always the same for a name.
IpAddress made_up_address(const policy::Hostname& name) {
  std::string wire = "\xc6\x12";
  append_u16(wire, std::hash<policy::Hostname>()(name) % 0xfffe + 1);
  return *IpAddress::from_wire(wire);
}

std::uint32_t seconds_left(const Answer& answer) {
  const auto left = std::chrono::ceil<std::chrono::seconds>(answer.expires - Clock::now());
  return static_cast<std::uint32_t>(std::max<std::int64_t>(left.count(), 0));
}

}  // namespace

std::optional<FairShareLimiter::Permit> Responder::admit(FairShareLimiter& limiter, const Endpoint& source,
                                                         const Endpoint& local) {
  Exchange exchange{source, Transport::tcp};
  exchange.asker = identify_(source, std::nullopt, exchange.transport);
  auto permit = limiter.take(party_asking(exchange));
  if (!permit.exceeds_share()) return permit;
  exchange.asker = identify_(source, local, exchange.transport);
  exchange.verdict = Verdict::deny(Reason::overloaded);
  note(exchange, {"too many TCP connections to the resolver are open"});
  return std::nullopt;
}

void Responder::begin(Exchange& exchange, std::string_view message, const Endpoint& local) {
  exchange.asker.reset();
  exchange.name_text.clear();
  exchange.name.reset();
  exchange.is_undecided = false;
  exchange.id = 0;
  bool may_reply = false;
  try {
    auto query = Query::parse(message);
    may_reply = query.has_value();
    exchange.query =
        may_reply ? std::move(*query) : Query{.fault = Rcode::format_error, .fault_text = "it is no query"};
    if (!exchange.query.wire_name.empty()) exchange.name_text = name_to_text(exchange.query.wire_name);
    exchange.asker = identify_(exchange.source, local, exchange.transport);
    screen(exchange);
  } catch (...) {
    fail(exchange, std::current_exception());
  }
  if (!may_reply) exchange.next = Exchange::Next::ignore;
}

void Responder::screen(Exchange& exchange) {
  if (!exchange.asker) {
    exchange.verdict = Verdict::deny(Reason::unauthenticated);
    deny(exchange, Rcode::refused, {std::string(describe(Reason::unauthenticated))});
  } else if (const auto refusal = exchange.asker->refusal) {
    exchange.verdict = Verdict::deny(*refusal);
    deny(exchange, *refusal == Reason::store_unavailable ? Rcode::server_failure : Rcode::no_name,
         {std::string(describe(*refusal))});
  } else if (exchange.asker->shows_canary && exchange.asker->shows_canary(exchange.name_text)) {
    exchange.verdict = Verdict::deny(Reason::canary);
    deny(exchange, Rcode::no_name, {std::string(describe(Reason::canary))});
  } else if (exchange.query.fault != Rcode::no_error) {
    exchange.verdict = Verdict::deny(Reason::bad_request);
    deny(exchange, exchange.query.fault,
         {"the DNS message cannot be answered: " + std::string(exchange.query.fault_text)});
  } else if (auto name = policy::Hostname::parse(exchange.name_text); !name) {
    exchange.verdict = Verdict::deny(Reason::bad_request);
    deny(exchange, Rcode::no_name, {name.error().message});
  } else {
    exchange.name = std::move(*name);
    exchange.awaits_lease = false;
    judge(exchange);
  }
}

void Responder::judge(Exchange& exchange) {
  const auto& name = *exchange.name;
  auto& verdict = exchange.verdict;
  const auto& client = *exchange.asker->client;
  verdict = client.decide_name(name, exchange.query.type);
  if (!verdict.allows() && exchange.asker->granted && exchange.asker->granted(name)) {
    verdict = client.with_redirect_grant(verdict);
    verdict.type_allowed = is_address_type(exchange.query.type);
  }
  if (policy::may_ask(client, verdict, name)) return postpone_decision(exchange);
  // musl stops its search list on REFUSED, so deny with NXDOMAIN.
  if (!verdict.allows()) return deny(exchange, Rcode::no_name, explain(verdict, name));
  if (journal_.log().is_share_used_up(attempt_of(exchange)))
    return refuse_as_overloaded(exchange, audit::kShareUsedUp);

  if (!verdict.type_allowed || exchange.query.type == kBothAddressTypes) {
    constexpr std::string_view kWhy = "answered empty, as no rule lists this type under \"records\"";
    reply_with(exchange, {.error = ExtendedError::blocked, .error_text = kWhy});
    return note(exchange, {std::string(kWhy)});
  }
  if (const auto stand_in = stand_in_for(*client.network, name);
      !stand_in.empty() && is_address_type(exchange.query.type)) {
    return make_up_answer(exchange, "this host is reached through " + std::string(stand_in));
  }
  if (const auto overrun = exchange.asker->budget->spend_name(name, verdict)) {
    if (!overrun->is_pending() || exchange.awaits_lease) return deny_over_budget(exchange, *overrun);
    if (waiting_.take(party_asking(exchange)).exceeds_share())
      return refuse_as_overloaded(exchange, "too many queries are waiting for the store");
    exchange.awaits_lease = true;
    exchange.next = Exchange::Next::look_up;
    return;
  }
  if (const auto cached = resolver_.cached(name, exchange.query.type)) {
    if (answer(exchange, *cached)) note(exchange, explain_allowed(exchange));
    return;
  }
  const auto party = party_asking(exchange);
  if (waiting_.take(party).exceeds_share())
    return refuse_as_overloaded(exchange, "too many queries are waiting for the upstream resolver");
  exchange.reservation = resolver_.reserve(party, name, exchange.query.type);
  if (exchange.reservation && exchange.reservation->exceeds_share())
    return refuse_as_overloaded(exchange, "too many look-ups are under way");
  exchange.id = journal_.log().next_id();
  exchange.next = Exchange::Next::look_up;
  note(exchange, explain_allowed(exchange));
}

void Responder::deny_over_budget(Exchange& exchange, const policy::Overrun& overrun) {
  audit::note_overrun(journal_, overrun, attempt_of(exchange));
  exchange.verdict = overrun.verdict();
  const bool is_final = overrun.shortage == policy::Shortage::none;
  deny(exchange, is_final ? Rcode::no_name : Rcode::server_failure, overrun.explain());
}

// The client needs some address to connect to, by which the gate will know the name again.
void Responder::make_up_answer(Exchange& exchange, std::string_view because) {
  const auto address = made_up_address(*exchange.name);
  memory_.remember(exchange.asker->identity, address, *exchange.name);
  reply_with(exchange,
             {.ttl = kMadeUpTtlSeconds, .addresses = {&address, exchange.query.type == kTypeA ? 1U : 0U}});
  note(exchange, {"answered with a made-up address, as " + std::string(because)});
}

// A resolver gives up within seconds, and the name must not go upstream yet. So it is the connection that
// waits for the user.
void Responder::postpone_decision(Exchange& exchange) {
  // NXDOMAIN would deny the name's addresses too (RFC 8020).
  if (exchange.query.type != kTypeA && exchange.query.type != kTypeAaaa)
    return deny(exchange, Rcode::no_error, explain(exchange.verdict, *exchange.name));
  if (journal_.log().is_share_used_up(attempt_of(exchange)))
    return refuse_as_overloaded(exchange, audit::kShareUsedUp);
  exchange.is_undecided = true;
  make_up_answer(exchange, "a connection to it will be asked about");
}

void Responder::record(std::span<Exchange> exchanges) {
  if (journal_.flush()) return;
  for (auto& exchange : exchanges) {
    if (exchange.next == Exchange::Next::ignore) continue;
    reply_with(exchange,
               failure(ExtendedError::other, "weir: log-unavailable: the audit log cannot be written"));
  }
}

io::Task<> Responder::look_up(Exchange& exchange) try {
  if (exchange.awaits_lease) {
    auto place = waiting_.take(party_asking(exchange));
    std::optional<policy::Overrun> overrun;
    const std::function<bool()> is_pending = [&] {
      overrun = exchange.asker->budget->spend_name(*exchange.name, exchange.verdict);
      return overrun && overrun->is_pending();
    };
    co_await policy::await_lease(journal_.loop(), is_pending);
    place = {};
    if (overrun) {
      deny_over_budget(exchange, *overrun);
    } else {
      judge(exchange);
    }
    record({&exchange, 1});
    if (exchange.next != Exchange::Next::look_up) co_return;
  }
  const auto permit = waiting_.take(party_asking(exchange));
  exchange.reservation.reset();
  const Resolver::DecideName decide = [&](const auto& name) {
    return exchange.asker->client->decide_name(name, kTypeA);
  };
  const auto found = co_await resolver_.search(permit.key(), *exchange.name, decide, exchange.query.type);
  if (found->status == Answer::Status::overloaded) {
    // Other clients have made its share smaller since the reservation.
    refuse_as_overloaded(exchange, found->error);
    record({&exchange, 1});
  } else if (!found->is_definite()) {
    const bool timed_out = found->status == Answer::Status::timed_out;
    reply_with(exchange,
               failure(timed_out ? ExtendedError::no_reachable_authority : ExtendedError::network_error,
                       found->error));
    note_error(exchange, found->error);
  } else if (!answer(exchange, *found)) {
    record({&exchange, 1});
  }
} catch (...) {
  fail(exchange, std::current_exception());
  record({&exchange, 1});
}

void Responder::fail(Exchange& exchange, const std::exception_ptr& exception) {
  if (exchange.id == 0) exchange.id = journal_.log().next_id();
  note_error(exchange, io::report_failure(exception));
  reply_with(exchange, failure(ExtendedError::other, "weir: internal error"));
}

void Responder::note_error(const Exchange& exchange, std::string_view error) {
  auto end = attempt_of(exchange);
  end.event = audit::Event::end;
  end.error = error;
  journal_.note(end);
}

bool Responder::answer(Exchange& exchange, const Answer& found) {
  const auto& name = *exchange.name;
  auto checked = exchange.asker->address_check->filter_answer(name, found.addresses, found.aliases);
  if (checked.denial) {
    exchange.verdict = *checked.denial;
    // NXDOMAIN would deny the name's other family of addresses too (RFC 8020).
    deny(exchange, exchange.verdict.address ? Rcode::no_error : Rcode::no_name,
         explain(exchange.verdict, name));
    return false;
  }
  // An AAAA record may have held an IPv4 address. That one's place is in an A record.
  if (exchange.query.type == kTypeAaaa) std::erase_if(checked.addresses, std::mem_fn(&IpAddress::is_v4));
  for (const auto& address : checked.addresses) memory_.remember(exchange.asker->identity, address, name);
  reply_with(exchange, {.rcode = found.status == Answer::Status::no_name ? Rcode::no_name : Rcode::no_error,
                        .ttl = seconds_left(found),
                        .addresses = checked.addresses,
                        .records = found.records});
  return true;
}

void Responder::deny(Exchange& exchange, Rcode rcode, const policy::Explanation& explanation) {
  const auto& verdict = exchange.verdict;
  // The explanation may name the address that was refused, which is not the client's to know.
  std::string text = "weir: " + std::string(to_string(verdict.reason)) + ": ";
  text += verdict.address ? describe(verdict.reason) : explanation.why;
  if (!verdict.address && !explanation.hint.empty()) text += "; to allow it: " + explanation.hint;
  const auto error = rcode == Rcode::refused ? ExtendedError::prohibited : ExtendedError::blocked;
  reply_with(exchange, {.rcode = rcode, .error = error, .error_text = text});
  note(exchange, explanation);
}

void Responder::refuse_as_overloaded(Exchange& exchange, std::string_view why) {
  exchange.verdict = Verdict::deny(Reason::overloaded);
  deny(exchange, Rcode::server_failure, {std::string(why)});
}

void Responder::note(const Exchange& exchange, const policy::Explanation& explanation) {
  const auto type = exchange.name_text.empty() ? std::string() : dns_type_name(exchange.query.type);
  auto record = attempt_of(exchange);
  if (!exchange.is_undecided) record.decision = exchange.verdict.decision;
  record.reason = exchange.verdict.reason;
  record.rule = exchange.verdict.rule_label();
  record.address = exchange.verdict.address;
  record.type = type;
  record.detail = explanation.why;
  const auto hint = policy::hint_for_program(explanation.hint, record.program);
  record.hint = hint;
  record.quiet = record.is_denial() && exchange.asker && exchange.name &&
                 may_be_quiet(exchange.verdict.reason) && exchange.asker->client->is_quiet(*exchange.name);
  journal_.note(record);
}

}  // namespace weir::dns
