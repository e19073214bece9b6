#include "proxy/admission/identity.hpp"

#include "audit/json.hpp"
#include "base/base64.hpp"

namespace weir::proxy {

using policy::Reason;

namespace {

// Gives `identity` the token, or else bars it.
void check_token(Identity& identity, std::string_view text, const TimeSource& time) {
  const auto& policy = *identity.config->policy;
  const auto fetched_keys = [&](const policy::OidcIssuer& issuer) {
    identity.issuer = &identity.config->issuers[&issuer - policy.tokens->oidc.data()];
    return identity.keys = identity.issuer->fetched->keys(time.now());
  };
  auto checked = policy::verify_token(policy, text, time.date(), fetched_keys, &identity.signature);
  identity.lacks_key = checked.lacks_key;
  audit::JsonMembers job;
  for (const auto& [name, value] : checked.job) job.text(name, value);
  if (!checked.job.empty()) identity.claims = job.to_object();
  identity.token_id = checked.token ? checked.token->id : checked.id;
  identity.token = std::move(checked.token);
  if (identity.token) return;
  identity.name = checked.subject;
  identity.barred = checked.reason;
  identity.detail = checked.detail;
}

}  // namespace

bool Identity::token_is_in_doubt(const TimeSource& time) const {
  return token &&
         (token->expires <= time.date() || (issuer != nullptr && issuer->fetched->keys(time.now()) != keys));
}

Identity identify(const WorkerContext& worker, const IpAddress& source, const IdentityProofs& proofs,
                  const Identity& before) {
  Identity identity{.config = worker.config, .signature = before.signature};
  const auto& policy = *identity.config->policy;
  const auto barred = [&](Reason reason, std::string_view detail = {}) {
    identity.barred = reason;
    identity.detail = detail;
    return identity;
  };
  const auto unless_all_are_barred = [&] {
    if (worker.containment->quarantined.contains(kEveryone))
      return barred(Reason::quarantined, "this sandbox is in quarantine");
    if (worker.containment->is_unknown)
      return barred(Reason::store_unavailable, "the gate has yet to read from its store who is shut out");
    return std::move(identity);
  };
  if (worker.gate.options.for_box || !policy.names_clients) {
    identity.state = &identity.config->state_of(policy.default_client());
    return unless_all_are_barred();
  }

  std::vector<std::string_view> names;
  if (proofs.certificate_name) names.emplace_back(*proofs.certificate_name);
  if (!proofs.token.empty()) {
    if (before.token && before.config == worker.config && !before.token_is_in_doubt(worker.gate.time)) {
      identity.token = before.token;
      identity.token_id = before.token_id;
      identity.claims = before.claims;
      identity.issuer = before.issuer;
      identity.keys = before.keys;
    } else {
      check_token(identity, proofs.token, worker.gate.time);
    }
    if (!identity.token) return identity;
    names.emplace_back(identity.token->subject);
  }
  const auto* client = policy.client_at(source);
  for (const auto name : names) {
    const auto* named = name.empty() ? nullptr : policy.find_client(name);
    if (named == nullptr)
      return barred(Reason::unauthenticated, "its token or certificate names no client of the policy");
    if (client != nullptr && client != named) {
      return barred(Reason::unauthenticated,
                    "its address, certificate and token do not name the same client");
    }
    client = named;
  }
  if (client == nullptr) return barred(Reason::unauthenticated);

  identity.state = &identity.config->state_of(*client);
  identity.name = client->name;
  if (identity.token && worker.containment->revoked.contains(identity.token->id))
    return barred(Reason::token_revoked);
  if (worker.containment->quarantined.contains(client->name)) return barred(Reason::quarantined);
  if (identity.token && client->token_limits.any()) {
    identity.token_budget = worker.gate.token_budgets.budget_of(
        *identity.token, client->token_limits, identity.state->budget, worker.gate.time.date());
    if (!identity.token_budget) return barred(Reason::overloaded, TokenBudgets::kFull);
  }
  return unless_all_are_barred();
}

std::string token_in(std::string_view proxy_authorization) {
  const auto scheme = proxy_authorization.substr(0, proxy_authorization.find(' '));
  const auto value = trim(proxy_authorization.substr(scheme.size()));
  if (!equals_ignoring_case(scheme, "basic")) return std::string(value);
  const auto pair = base64_decode(value).value_or("");
  return pair.substr(pair.find(':') + 1);
}

}  // namespace weir::proxy
