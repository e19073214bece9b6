#pragma once

#include <optional>
#include <string>

#include "policy/tokens/token.hpp"
#include "proxy/admission/context.hpp"

namespace weir::proxy {

// What a client shows beside its address.
struct IdentityProofs {
  std::optional<std::string> certificate_name;  // from a certificate that has been verified
  std::string token;
};

// Which client of the policy somebody is.
struct Identity {
  std::shared_ptr<ConfigSnapshot> config;
  ClientState* state = nullptr;  // null for an unknown client
  std::shared_ptr<const policy::Token> token;
  // For the records. A token that has expired or been revoked still says whose it was.
  std::string name;
  std::string token_id;
  // Why it may do nothing at all, as an unknown client never may. `detail` is static text.
  std::optional<policy::Reason> barred;
  std::string_view detail;
  std::string claims;  // for the records, as a JSON object
  // If its token's keys are fetched ones: whose, which were tried, and whether newer ones might fit.
  const IssuerState* issuer = nullptr;
  std::shared_ptr<const policy::KeySet> keys;
  bool lacks_key = false;
  std::shared_ptr<policy::Budget> token_budget;  // under `token_limits`
  policy::SignatureCheck signature;

  // Its token has expired, or its issuer's keys have changed.
  bool token_is_in_doubt(const TimeSource& time) const;
  // Its client's, and its token's within that.
  policy::Budget& budget() const { return token_budget ? *token_budget : state->budget; }
};

// `before` must have come of the same token. A revocation identifies every connection again, and could not
// be prompt if each token were checked from the start.
Identity identify(const WorkerContext& worker, const IpAddress& source, const IdentityProofs& proofs = {},
                  const Identity& before = {});

// The token in a Proxy-Authorization field: a Bearer, or the password of Basic.
std::string token_in(std::string_view proxy_authorization);

}  // namespace weir::proxy
