#include "proxy/content/model/token_account.hpp"

#include <algorithm>

#include "proxy/limits.hpp"

namespace weir::proxy {

TokenAccount::~TokenAccount() {
  for (auto& call : calls_) call.settle();
}

std::uint64_t TokenAccount::Call::assumed() const {
  if (!is_sent || usage.is_final) return 0;
  return (usage.tokens_in == 0 ? most.in : 0) + most.out - std::min(most.out, usage.tokens_out);
}

bool TokenAccount::is_capped() const {
  return context_.budget().is_limited(policy::Resource::tokens, context_.verdict());
}

policy::Budget::Reservation TokenAccount::reserve(Estimate most) const {
  return context_.budget().reserve(policy::Resource::tokens, most.in + most.out, context_.verdict());
}

io::Task<std::optional<policy::Verdict>> TokenAccount::open(Estimate most) {
  // A request that is judged again, after a question, is still one call.
  withdraw();
  io::Signal time_is_up(context_.loop());
  io::Timer timer(context_.loop(), [&] { time_is_up.notify(); });
  for (Duration waited{}; waited < context_.response_timeout(); waited += limits::kTokenWaitStep) {
    if (auto reservation = reserve(most); reservation.overrun()) {
      if (!reservation.overrun()->is_pending()) co_return denial_for(*reservation.overrun());
    } else if (most.in == 0) {
      co_return std::nullopt;
    } else if (!reservation.is_overbooked()) {
      if (calls_.size() == limits::kOpenModelCalls) close();
      calls_.push_back({std::move(reservation), most});
      co_return std::nullopt;
    }
    // The others may be on any thread.
    timer.set(limits::kTokenWaitStep);
    co_await time_is_up.wait();
  }
  co_return policy::content_denial(context_.verdict(), policy::Reason::budget,
                                   {"requests that are still under way may use up the token budget",
                                    "send it again when they have ended"});
}

policy::Verdict TokenAccount::denial_for(const policy::Overrun& overrun) {
  context_.note(overrun);
  return policy::content_denial(overrun.verdict(), overrun.verdict().reason, overrun.explain());
}

void TokenAccount::note_sent() {
  if (calls_.empty()) return;
  calls_.back().is_sent = true;
  publish();
}

void TokenAccount::withdraw() {
  if (!calls_.empty() && !calls_.back().is_sent) calls_.pop_back();
}

void TokenAccount::report(const ModelUsage& usage) {
  // In a live session, the provider decides when to answer.
  if ((calls_.empty() || !calls_.front().is_sent) && usage.has_begun) {
    const Estimate most{0, limits::kAssumedOutputTokens};
    calls_.push_front({.reservation = reserve(most), .most = most, .is_sent = true});
  }
  if (calls_.empty() || !calls_.front().is_sent) return;
  auto& call = calls_.front();
  auto& known = call.usage;
  known.tokens_in = std::max(known.tokens_in, usage.tokens_in);
  known.tokens_out = std::max(known.tokens_out, usage.tokens_out);
  known.has_begun |= usage.has_begun;
  known.is_final |= usage.is_final;
  // An error beside an answer that is under way is about some other message.
  if (usage.has_failed && !known.has_begun) known.is_final = true;
  if (known.is_final) call.settle();
  publish();
}

void TokenAccount::advance() {
  if (!calls_.empty() && calls_.front().usage.is_final) close();
}

void TokenAccount::close() {
  auto& call = calls_.front();
  call.settle();
  tokens_in_ += call.usage.tokens_in;
  tokens_out_ += call.usage.tokens_out;
  tokens_assumed_ += call.assumed();
  calls_.pop_front();
}

// The `end` record may be written at any moment.
void TokenAccount::publish() {
  auto in = tokens_in_, out = tokens_out_, assumed = tokens_assumed_;
  for (const auto& call : calls_) {
    in += call.usage.tokens_in;
    out += call.usage.tokens_out;
    assumed += call.assumed();
  }
  fields_.tokens_in = in;
  fields_.tokens_out = out;
  fields_.tokens_assumed = assumed > 0 ? std::optional(assumed) : std::nullopt;
}

}  // namespace weir::proxy
