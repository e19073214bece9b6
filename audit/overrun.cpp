#include "audit/overrun.hpp"

#include "audit/json.hpp"

namespace weir::audit {

void note_overrun(Journal& journal, const policy::Overrun& overrun, const Record& attempt) {
  if (!overrun.first) return;
  const auto explanation = overrun.explain();
  JsonMembers more;
  more.number("value", static_cast<std::int64_t>(overrun.limit));
  journal.note({.event = Event::limit,
                .client = attempt.client,
                .token_id = attempt.token_id,
                .claims = attempt.claims,
                .source = attempt.source,
                .pid = attempt.pid,
                .program = attempt.program,
                .via = attempt.via,
                .reason = policy::Reason::budget,
                .rule = overrun.verdict().rule_label(),
                .host = attempt.host,
                .port = attempt.port,
                .limit = to_string(overrun.resource),
                .detail = explanation.why,
                .hint = explanation.hint,
                .extra = more.members()});
}

}  // namespace weir::audit
