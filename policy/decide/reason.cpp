#include "policy/decide/reason.hpp"

#include <algorithm>
#include <array>

namespace weir::policy {
namespace {

constexpr std::array<std::string_view, 3> kDecisionCodes = {"allow", "deny", "would-deny"};

struct Row {
  Reason reason;
  std::string_view code;
  std::string_view sentence;
};

constexpr std::array kReasons = {
    Row{Reason::rule, "rule", "a rule allows it"},
    Row{Reason::public_host, "public", "public mode allows any public host on ports 80 and 443"},
    Row{Reason::redirect_grant, "redirect-grant", "a host with follow_redirects redirected to it"},
    Row{Reason::token_endpoint, "token-endpoint",
        "the gate asked it for a credential's token or an issuer's keys"},
    Row{Reason::approved, "approved", "the user approved it"},
    Row{Reason::rejected, "rejected", "the user rejected it"},
    Row{Reason::unanswered, "unanswered", "nobody answered the question about it in time"},
    Row{Reason::not_allowed, "not-allowed", "no rule allows it"},
    Row{Reason::deny_rule, "deny-rule", "a deny rule matches it"},
    Row{Reason::port, "port", "the host is allowed, but not on this port"},
    Row{Reason::method, "method", "the host is allowed, but not with this method"},
    Row{Reason::path, "path", "the host is allowed, but not this path"},
    Row{Reason::ambiguous_path, "ambiguous-path", "a server could read the path as one that is not allowed"},
    Row{Reason::git_ref, "git-ref", "no rule allows a push to this ref"},
    Row{Reason::graphql, "graphql", "no rule allows this GraphQL operation"},
    Row{Reason::mcp_tool, "mcp-tool", "no rule allows this MCP call"},
    Row{Reason::mcp_changed, "mcp-changed", "the tool's definition has changed since it was pinned"},
    Row{Reason::model_fetch, "model-fetch", "it asks the model's provider for something that no rule allows"},
    Row{Reason::package_age, "package-age", "the package is younger than the minimum age, or has no date"},
    Row{Reason::package_denied, "package-denied", "the package is on a deny list"},
    Row{Reason::metadata, "metadata", "link-local and cloud metadata endpoints are never reachable"},
    Row{Reason::private_address, "private-address", "it leads to a private address that no rule opens"},
    Row{Reason::name_mismatch, "name-mismatch", "the name inside the tunnel is not the tunnel's host"},
    Row{Reason::protocol, "protocol", "the protocol is not one that this destination may carry"},
    Row{Reason::no_ca, "no-ca", "its rules need TLS to be inspected, and the policy has no tls.ca"},
    Row{Reason::bad_request, "bad-request", "the request is malformed"},
    Row{Reason::unauthenticated, "unauthenticated", "the gate does not know this client"},
    Row{Reason::token_expired, "token-expired", "the client's token has expired"},
    Row{Reason::token_revoked, "token-revoked", "the client's token has been revoked"},
    Row{Reason::token_scope, "token-scope", "the client's token does not cover it"},
    Row{Reason::credential_misuse, "credential-misuse", "a credential was used where it is not meant to go"},
    Row{Reason::canary, "canary", "it carries a made-up credential that weir had planted in the box"},
    Row{Reason::ssh_agent, "ssh-agent", "the box's ssh agent signs only log-ins to the hosts that are named"},
    Row{Reason::budget, "budget", "a traffic budget is used up"},
    Row{Reason::quarantined, "quarantined", "the client is in quarantine"},
    Row{Reason::overloaded, "overloaded", "the gate is at one of its limits"},
    Row{Reason::store_unavailable, "store-unavailable", "the gate cannot reach its store"},
    Row{Reason::log_unavailable, "log-unavailable", "the audit log cannot be written"},
};
static_assert(kReasons.size() == static_cast<std::size_t>(Reason::log_unavailable) + 1);

constexpr auto kReasonCodes = [] {
  std::array<std::string_view, kReasons.size()> codes;
  for (const auto& row : kReasons) codes.at(static_cast<std::size_t>(row.reason)) = row.code;
  return codes;
}();

template <class Enum>
std::optional<Enum> position_of(std::string_view code, std::span<const std::string_view> codes) {
  const auto found = std::find(codes.begin(), codes.end(), code);
  if (found == codes.end()) return std::nullopt;
  return static_cast<Enum>(found - codes.begin());
}

}  // namespace

std::string_view to_string(Decision decision) {
  return kDecisionCodes[static_cast<std::size_t>(decision)];
}

std::string_view to_string(Reason reason) {
  return kReasonCodes[static_cast<std::size_t>(reason)];
}

std::optional<Decision> parse_decision(std::string_view code) {
  return position_of<Decision>(code, kDecisionCodes);
}

std::optional<Reason> parse_reason(std::string_view code) {
  return position_of<Reason>(code, kReasonCodes);
}

std::span<const std::string_view> reason_codes() {
  return kReasonCodes;
}

std::string_view describe(Reason reason) {
  return std::find_if(kReasons.begin(), kReasons.end(), [&](const Row& row) { return row.reason == reason; })
      ->sentence;
}

}  // namespace weir::policy
