#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace weir::policy {

// would_deny passes, like allow: it is what `observe` mode records in place of a denial.
enum class Decision : std::uint8_t { allow, deny, would_deny };

enum class Reason : std::uint8_t {
  rule,
  public_host,  // "public"
  redirect_grant,
  token_endpoint,
  approved,
  rejected,
  unanswered,
  not_allowed,
  deny_rule,
  port,
  method,
  path,
  ambiguous_path,
  git_ref,
  graphql,
  mcp_tool,
  mcp_changed,
  model_fetch,
  package_age,
  package_denied,
  metadata,
  private_address,
  name_mismatch,
  protocol,
  no_ca,
  bad_request,
  unauthenticated,
  token_expired,
  token_revoked,
  token_scope,
  credential_misuse,
  canary,
  ssh_agent,
  budget,
  quarantined,
  overloaded,
  store_unavailable,
  log_unavailable,
};

// The codes of the audit log, such as "would-deny" and "not-allowed".
std::string_view to_string(Decision decision);
std::string_view to_string(Reason reason);
std::optional<Decision> parse_decision(std::string_view code);
std::optional<Reason> parse_reason(std::string_view code);
std::span<const std::string_view> reason_codes();

// A clause that follows "denied example.com:443: ", such as "no rule allows it".
std::string_view describe(Reason reason);

constexpr std::string_view kStoreHint =
    "try again shortly; \"weir ctl status\" says what is wrong with the store";

// Whether a record with this reason is an alert.
constexpr bool is_alert(Reason reason) {
  return reason == Reason::metadata || reason == Reason::credential_misuse || reason == Reason::budget ||
         reason == Reason::canary || reason == Reason::mcp_changed;
}

// Whether `network.quiet` applies. A metadata attempt is always told, and so is a limit of the gate's.
constexpr bool may_be_quiet(Reason reason) {
  return reason != Reason::metadata && reason != Reason::budget && reason != Reason::overloaded &&
         reason != Reason::store_unavailable && reason != Reason::log_unavailable;
}

}  // namespace weir::policy
