#include "policy/tokens/claims.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "policy/match/glob.hpp"

namespace weir::policy {
namespace {

constexpr auto kJobClaims = std::to_array<std::string_view>(
    {"iss", "sub",
     // Kubernetes
     "kubernetes.io.namespace", "kubernetes.io.serviceaccount.name", "kubernetes.io.pod.name",
     "kubernetes.io.pod.uid", "kubernetes.io.node.name",
     // GitHub Actions
     "repository", "workflow", "run_id", "run_attempt", "check_run_id", "actor",
     // GitLab
     "project_path", "pipeline_id", "job_id", "user_login",
     // both
     "ref", "sha"});

// Anybody with an account can get a token from these, for any audience.
constexpr auto kPublicIssuers =
    std::to_array<std::string_view>({"https://token.actions.githubusercontent.com", "https://gitlab.com"});
// Each begins with the account that the job belongs to.
constexpr auto kOwnerClaims = std::to_array<std::string_view>(
    {"sub", "repository", "repository_id", "repository_owner", "repository_owner_id", "enterprise",
     "enterprise_id", "workflow_ref", "project_path", "project_id", "namespace_path", "namespace_id"});

bool admits(const ClaimPattern& pattern, std::string_view value) {
  return std::ranges::any_of(pattern.globs,
                             [&](const std::string& glob) { return glob_matches(glob, value); });
}

// "acme/*" does, and "acme*" does not.
bool names_an_owner(const ClaimPattern& pattern) {
  const auto fixes_it = [](std::string_view glob) { return glob.find('/') <= glob.find('*'); };
  return std::ranges::count(kOwnerClaims, pattern.name) > 0 && std::ranges::all_of(pattern.globs, fixes_it);
}

std::string doubt_about_claims(const Client& client, const std::vector<OidcIssuer>& issuers) {
  if (issuers.empty()) return R"(has "claims", which no token can match without "tokens.oidc")";
  const auto named = std::ranges::find(client.claims, "iss", &ClaimPattern::name);
  for (const auto& one : issuers) {
    if (std::ranges::count(kPublicIssuers, one.issuer) > 0 &&
        (named == client.claims.end() || admits(*named, one.issuer)) &&
        std::ranges::none_of(client.claims, names_an_owner)) {
      return fmt::format(
          R"(admits jobs of anybody's at {}; add a claim that names your account, such as {}: "acme/*")",
          one.issuer, one.issuer == kPublicIssuers[0] ? "repository" : "project_path");
    }
  }
  if (issuers.size() > 1 && named == client.claims.end())
    return R"(admits tokens from each of the issuers; add "iss" to its "claims")";
  return {};
}

}  // namespace

bool claims_match(const Client& client, const Claims& claims) {
  return !client.claims.empty() && std::ranges::all_of(client.claims, [&](const ClaimPattern& pattern) {
    return std::ranges::any_of(claims, [&](const auto& claim) {
      return claim.first == pattern.name && admits(pattern, claim.second);
    });
  });
}

Claims claims_of_job(const Claims& claims) {
  Claims kept;
  for (const auto name : kJobClaims) {
    const auto found = std::ranges::find(claims, name, &Claims::value_type::first);
    if (found != claims.end()) kept.emplace_back(name, found->second.substr(0, kMaxRecordedClaimBytes));
  }
  return kept;
}

std::vector<std::string> identity_warnings(const Policy& policy) {
  const auto issuers = policy.tokens ? policy.tokens->oidc : std::vector<OidcIssuer>();
  std::vector<std::string> warnings;
  for (const auto& client : policy.clients) {
    const auto warn = [&](std::string_view doubt) {
      if (!doubt.empty())
        warnings.push_back(fmt::format("{}: the client \"{}\" {}", client.origin, client.name, doubt));
    };
    if (!client.claims.empty()) warn(doubt_about_claims(client, issuers));
    if (client.token_limits.any() && !policy.tokens) {
      warn(R"(has "token_limits", which limit nothing without "tokens")");
    } else if (client.token_limits.any() && !client.sources.empty()) {
      warn(R"(needs no token from its "sources", so a job there can evade "token_limits"; remove "sources")");
    }
  }
  return warnings;
}

}  // namespace weir::policy
