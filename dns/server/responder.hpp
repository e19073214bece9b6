#pragma once

#include <exception>
#include <optional>
#include <string>
#include <string_view>

#include "audit/journal.hpp"
#include "base/fair_share_limiter.hpp"
#include "dns/answer_memory.hpp"
#include "dns/asker.hpp"
#include "dns/resolver.hpp"
#include "dns/server.hpp"
#include "dns/wire/query.hpp"
#include "policy/decide/budget.hpp"

namespace weir::dns {

// One query on its way to a reply.
struct Exchange {
  enum class Next { ignore, reply, look_up };

  Endpoint source;
  Transport transport = Transport::udp;
  Next next = Next::ignore;
  std::string reply;

  Query query;
  std::optional<Asker> asker;
  std::string name_text;
  std::optional<policy::Hostname> name;
  policy::Verdict verdict;
  bool is_undecided = false;  // the verdict stands only if the user lets it
  bool awaits_lease = false;  // the store has yet to count the name, so look_up() judges it again
  std::uint64_t id = 0;
  std::optional<FairShareLimiter::Permit> reservation;  // from begin() until look_up()
};

// Judges queries and records each decision. It holds no socket. Its caller goes through
//
//   begin() for any number of queries;  record();  then, where `next` says so, look_up()
//
// and sends a reply only after record(), so that nothing leaves unrecorded.
class Responder {
 public:
  Responder(Resolver& resolver, audit::Journal& journal, AnswerMemory& memory, Identify identify)
      : resolver_(resolver), journal_(journal), memory_(memory), identify_(std::move(identify)) {}

  // One of `limiter` for a new TCP connection. If its client has its share: nothing, and a record.
  std::optional<FairShareLimiter::Permit> admit(FairShareLimiter& limiter, const Endpoint& source,
                                                const Endpoint& local);

  // `exchange` has its source and transport set; it may have been used before.
  void begin(Exchange& exchange, std::string_view message, const Endpoint& local);

  // One write for all that were begun. If it fails, each becomes a SERVFAIL.
  void record(std::span<Exchange> exchanges);

  // Leaves the reply in the exchange.
  io::Task<> look_up(Exchange& exchange);

  // Records an exception, and makes the reply a SERVFAIL. begin() and look_up() do so with their own.
  void fail(Exchange& exchange, const std::exception_ptr& exception);

 private:
  // Refuses what no rule could allow, and has the rest judged.
  void screen(Exchange& exchange);
  void judge(Exchange& exchange);
  void deny_over_budget(Exchange& exchange, const policy::Overrun& overrun);
  void make_up_answer(Exchange& exchange, std::string_view because);
  void postpone_decision(Exchange& exchange);
  // False if the answer is denied, which it then notes.
  bool answer(Exchange& exchange, const Answer& found);
  void deny(Exchange& exchange, Rcode rcode, const policy::Explanation& explanation);
  void refuse_as_overloaded(Exchange& exchange, std::string_view why);
  void note(const Exchange& exchange, const policy::Explanation& explanation);
  void note_error(const Exchange& exchange, std::string_view error);

  Resolver& resolver_;
  audit::Journal& journal_;
  AnswerMemory& memory_;
  Identify identify_;
  FairShareLimiter waiting_{kMaxWaitingQueries};
};

}  // namespace weir::dns
