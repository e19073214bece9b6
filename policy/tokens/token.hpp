#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "policy/policy.hpp"
#include "policy/tokens/claims.hpp"
#include "policy/tokens/key_set.hpp"

// JSON Web Tokens (RFC 7519) by which a client of a shared gate says who it is: weir's own, and those of
// an OpenID Connect issuer.
namespace weir::policy {

constexpr std::size_t kMaxTokenSize = 16 * 1024;
constexpr std::size_t kMaxTokenRules = 256;
// All that `weir ctl revoke` takes.
constexpr std::size_t kMaxTokenIdSize = 256;
// RFC 1929: all that a SOCKS5 password holds.
constexpr std::size_t kMaxSocksTokenSize = 255;

struct Token {
  // Its `jti`; without one, a hash of its claims.
  std::string id;
  // The name of one of the policy's clients.
  std::string subject;
  WallTime expires;
  // Its `allow` claim. Without one, it has all of its client's rules.
  std::optional<std::vector<Rule>> scope;

  // What is left of the client's verdict: `token-scope` outside the scope, and inspected where the
  // scope names methods or paths. It never allows more. The token must outlive the result.
  Verdict narrow(Verdict verdict, const Destination& destination) const;
};

struct TokenCheck {
  // Null if it is refused.
  std::shared_ptr<const Token> token;
  // unauthenticated, token_expired or token_revoked.
  Reason reason = Reason::unauthenticated;
  // Static text, with nothing of the token in it.
  std::string_view detail;
  // For the record of a refusal: set if the signature held.
  std::string id, subject;
  Claims job;  // likewise, of an OpenID Connect token
  // The issuer has not been seen to publish the key that the token names.
  bool lacks_key = false;
};

// Gives the keys of an issuer that has a URL, or null.
using FetchedKeys = std::function<std::shared_ptr<const KeySet>(const OidcIssuer&)>;

// What some keys have said of one token's signature.
struct SignatureCheck {
  std::string keys;
  KeySet::Outcome outcome = KeySet::Outcome::invalid;
};

// Takes up to 0.15 ms for each key that it tries. Before the signature has held, the token only chooses keys.
// `last` must be of the same text. It spares that time while the keys are the same, and is kept up to date.
TokenCheck verify_token(const Policy& policy, std::string_view text, WallTime now,
                        const FetchedKeys& fetched_keys = {}, SignatureCheck* last = nullptr);

class Ed25519Key;
// `claims` is a JSON object.
std::string sign_token(const Ed25519Key& key, std::string_view claims);

}  // namespace weir::policy
