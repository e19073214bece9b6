#include "proxy/http/refusal.hpp"

#include <fmt/core.h>

namespace weir::proxy {
namespace {

using policy::Reason;

constexpr std::size_t kLongestHeaderText = 400;

// Fit for a status phrase and for a quoted string (RFC 8941 section 3.3.3), whatever it quotes.
std::string header_text(std::string_view text) {
  std::string safe(text.substr(0, kLongestHeaderText));
  for (char& c : safe) {
    if (c == '"') c = '\'';
    if (c < ' ' || c > '~' || c == '\\') c = '?';
  }
  return safe;
}

}  // namespace

Refusal Refusal::denial(Reason reason, std::string target, std::string why, std::string hint) {
  Refusal refusal{403, reason, "http_request_denied", std::move(target), std::move(why), std::move(hint)};
  if (reason == Reason::metadata || reason == Reason::private_address)
    refusal.proxy_error = "destination_ip_prohibited";
  if (reason == Reason::unauthenticated || reason == Reason::token_expired ||
      reason == Reason::token_revoked) {
    refusal.status = 407;
  }
  if (reason == Reason::bad_request) {
    refusal.status = 400;
    refusal.proxy_error = "http_request_error";
  }
  if (reason == Reason::overloaded || reason == Reason::store_unavailable ||
      reason == Reason::log_unavailable) {
    refusal.status = 503;
    refusal.proxy_error = reason == Reason::overloaded ? "connection_limit_reached" : "proxy_internal_error";
  }
  return refusal;
}

Refusal Refusal::failure(int status, std::string_view proxy_error, std::string why) {
  return {.status = status, .proxy_error = proxy_error, .why = std::move(why)};
}

HttpResponse Refusal::head(bool for_head_request) const {
  HttpResponse response;
  auto& fields = response.fields;
  response.status = reply ? reply->status : status;
  // Without an error, it is an answer that the gate gives for the origin.
  if (!proxy_error.empty()) {
    // Most clients show the phrase and nothing else.
    response.phrase = fields.keep(
        header_text(reason ? fmt::format("weir denied {} ({}): {}", target.empty() ? "the request" : target,
                                         to_string(*reason), why)
                           : fmt::format("weir could not reach {}: {}", target, why)));
    fields.add("Proxy-Status",
               fields.keep(fmt::format("weir; error={}; details=\"{}\"", proxy_error, header_text(why))));
  }
  if (reason) fields.add("Weir-Reason", to_string(*reason));
  if (status == 407) fields.add("Proxy-Authenticate", R"(Basic realm="weir")");
  if (status == 407) fields.add("Proxy-Authenticate", R"(Bearer realm="weir")");
  fields.add("Content-Type", reply ? fields.keep(reply->content_type) : "text/plain; charset=utf-8");
  fields.add("X-Content-Type-Options", "nosniff");
  fields.add("Cache-Control", "no-store");
  response.length = body().size();
  response.has_body = !for_head_request;
  return response;
}

std::string Refusal::text() const {
  auto lines = fmt::format("weir: {} {}: {}\n", reason ? "denied" : "could not reach",
                           target.empty() ? "the request" : printable(target), printable(why));
  if (!hint.empty()) lines += fmt::format("      to allow it: {}\n", printable(hint));
  if (!command.empty())
    lines += fmt::format("      ask the user to run, outside the sandbox: {}\n", printable(command));
  return lines;
}

socks::ReplyCode Refusal::socks_reply() const {
  if (reason)
    return status == 403 || status == 407 ? socks::ReplyCode::not_allowed : socks::ReplyCode::general_failure;
  return proxy_error == "connection_refused" ? socks::ReplyCode::connection_refused
         : status == 504                     ? socks::ReplyCode::timed_out
                                             : socks::ReplyCode::host_unreachable;
}

}  // namespace weir::proxy
