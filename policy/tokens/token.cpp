#include "policy/tokens/token.hpp"

#include <algorithm>
// Compiles Boost.JSON into this file, so that there is no library to link.
#include <boost/json/src.hpp>
#include <cmath>
#include <numeric>
#include <span>

#include "base/base64.hpp"
#include "base/text.hpp"
#include "policy/decide/explanation.hpp"
#include "policy/decide/rule_matcher.hpp"
#include "policy/file/loading.hpp"
#include "policy/presets/presets.hpp"
#include "policy/tokens/ed25519.hpp"
#include "policy/tokens/json_members.hpp"

namespace weir::policy {
namespace {

using boost::json::object;

constexpr std::string_view kPresetPrefix = "preset:";
// The year 2200: the clock's nanoseconds end soon after.
constexpr double kLatestSeconds = 7'258'118'400;
// A job uses its token at once, and its issuer's clock may be ahead of the gate's.
constexpr Duration kIssuerClockLead = std::chrono::minutes(1);
constexpr std::size_t kMaxClaimNameBytes = std::size_t{64} * 1024;

constexpr std::string_view kNotSigned = "the token is not signed by a key that this gate trusts";
constexpr std::string_view kStrangeHeader = "the token's header is not one that this gate understands";
constexpr std::string_view kOtherIssuer = "the token is from another issuer";

std::optional<WallTime> time_of(const object& claims, std::string_view name) {
  const auto* value = claims.if_contains(name);
  if (value == nullptr || !value->is_number()) return std::nullopt;
  const auto seconds = value->to_number<double>();
  if (std::isnan(seconds)) return std::nullopt;  // as Boost 1.81 reads 0e3000
  const std::chrono::duration<double> since_epoch(std::clamp(seconds, 0.0, kLatestSeconds));
  return WallTime(std::chrono::round<std::chrono::microseconds>(since_epoch));
}

// A string or an array of strings. None for anything else.
std::optional<std::vector<std::string_view>> texts_of(const object& claims, std::string_view name) {
  const auto* value = claims.if_contains(name);
  if (value != nullptr && value->is_string()) return std::vector{text_of(claims, name)};
  if (value == nullptr || !value->is_array()) return std::nullopt;
  std::vector<std::string_view> texts;
  for (const auto& item : value->get_array()) {
    if (!item.is_string()) return std::nullopt;
    texts.emplace_back(item.get_string());
  }
  return texts;
}

// A token never makes the gate read a file or run a tool: no lists, and only fixed presets.
std::optional<std::vector<Rule>> scope_of(const object& claims) {
  const auto texts = texts_of(claims, "allow");
  if (!texts) return std::nullopt;
  std::vector<Rule> scope;
  for (const auto text : *texts) {
    const bool is_preset = text.starts_with(kPresetPrefix);
    if (is_preset && !is_fixed_preset(text.substr(kPresetPrefix.size()))) return std::nullopt;
    if (is_preset) {
      Policy unused;
      PolicyInputs inputs;
      Loading loading{unused, inputs};
      read_rule_entry(loading, yaml::Node::flag("token", text), Rule::Effect::allow, scope);
    } else if (auto rule = Rule::parse(text, Rule::Effect::allow, "token")) {
      scope.push_back(std::move(*rule));
    } else {
      return std::nullopt;
    }
    if (scope.size() > kMaxTokenRules) return std::nullopt;
  }
  return scope;
}

bool is_signed(const TokenSettings& settings, std::string_view signed_part,
               std::string_view encoded_signature) {
  const auto signature = base64url_decode(encoded_signature);
  return signature && std::any_of(settings.keys.begin(), settings.keys.end(), [&](const std::string& key) {
           return Ed25519Key::from_public_bytes(key).verify(signed_part, *signature);
         });
}

std::optional<object> parse_part(std::string_view encoded) {
  boost::json::error_code error;
  auto value = boost::json::parse(base64url_decode(encoded).value_or(""), error);
  if (!value.is_object()) return std::nullopt;
  return std::move(value.get_object());
}

// What the issuer is expected to say of a token.
struct TokenTerms {
  std::span<const std::string> audiences;
  Duration before_start{}, after_expiry{};
};

// Gives its end, or else notes in `check` why it is refused.
std::optional<WallTime> check_terms(const Policy& policy, const TokenTerms& terms, const object& claims,
                                    WallTime now, TokenCheck& check) {
  const auto refuse = [&](std::string_view detail, Reason reason = Reason::unauthenticated) {
    check.detail = detail;
    check.reason = reason;
    return std::nullopt;
  };
  const auto audiences = texts_of(claims, "aud").value_or(std::vector<std::string_view>());
  auto expires = time_of(claims, "exp");
  if (std::ranges::find_first_of(audiences, terms.audiences, std::equal_to()) == audiences.end())
    return refuse("the token is meant for another audience");
  if (!expires) return refuse("the token has no time of expiry");
  *expires += terms.after_expiry;
  if (now >= *expires) return refuse(describe(Reason::token_expired), Reason::token_expired);
  if (claims.contains("nbf") && now + terms.before_start < time_of(claims, "nbf").value_or(WallTime::max()))
    return refuse("the token is not valid yet");
  if (policy.is_revoked(check.id)) return refuse(describe(Reason::token_revoked), Reason::token_revoked);
  return expires;
}

// Not of the signature, which ECDSA lets anybody change.
std::string hashed_id(std::string_view signed_part) {
  return to_hex(sha256(signed_part).substr(0, 16));
}

// `room` bounds the names, each of which repeats those around it.
void flatten(const boost::json::value& value, const std::string& name, Claims& claims, std::size_t& room) {
  room -= std::min(room, name.size() + 1);
  if (room == 0) return;
  if (const auto* members = value.if_object()) {
    for (const auto& member : *members)
      flatten(member.value(), (name.empty() ? "" : name + ".").append(member.key()), claims, room);
  } else if (const auto* items = value.if_array()) {
    for (const auto& item : *items) flatten(item, name, claims, room);
  } else if (value.is_string()) {
    claims.emplace_back(name, std::string_view(value.get_string()));
  } else if (!value.is_null() && !value.is_double()) {
    claims.emplace_back(name, boost::json::serialize(value));
  }
}

// With its signature checked.
TokenCheck check_workload(const Policy& policy, const OidcIssuer& issuer, const object& members,
                          std::string_view signed_part, WallTime now) {
  Claims claims;
  auto room = kMaxClaimNameBytes;
  flatten(members, "", claims, room);
  TokenCheck check{.id = std::string(text_of(members, "jti")), .job = claims_of_job(claims)};
  if (check.id.empty() || check.id.size() > kMaxTokenIdSize || printable(check.id) != check.id)
    check.id = hashed_id(signed_part);

  const auto matches = [&](const Client& client) { return claims_match(client, claims); };
  const auto client = std::ranges::find_if(policy.clients, matches);
  if (room == 0) {
    check.detail = "the token has too many claims";
  } else if (client == policy.clients.end()) {
    check.detail = kNoClientForClaims;
  } else if (std::any_of(client + 1, policy.clients.end(), matches)) {
    check.detail = kManyClientsForClaims;
  } else {
    check.subject = client->name;
  }
  const auto expires =
      check_terms(policy, {issuer.audiences, kIssuerClockLead, issuer.expiry_leeway}, members, now, check);
  if (expires && !check.subject.empty())
    check.token = std::make_shared<const Token>(Token{check.id, check.subject, *expires});
  return check;
}

TokenCheck verify_workload(const Policy& policy, const OidcIssuer& issuer, const object& claims,
                           std::string_view text, WallTime now, const FetchedKeys& fetched_keys,
                           SignatureCheck& signature) {
  const auto parts = split(text, '.');
  const auto signed_part = text.substr(0, text.rfind('.'));
  const auto header = parse_part(parts[0]);
  if (!header || header->contains("crit")) return {.detail = kStrangeHeader};
  const auto algorithm = text_of(*header, "alg");
  if (!KeySet::knows(algorithm)) return {.detail = "the token's algorithm is not RS256, ES256 or EdDSA"};
  const auto keys = issuer.url && fetched_keys ? fetched_keys(issuer) : issuer.keys;
  if (!keys) return {.detail = kNoIssuerKeys, .lacks_key = true};
  if (signature.keys != keys->digest()) {
    const auto bytes = base64url_decode(parts[2]).value_or("");
    const auto found = keys->verify(algorithm, text_of(*header, "kid"), signed_part, bytes);
    signature = {keys->digest(), found};
  }
  const auto outcome = signature.outcome;
  if (outcome == KeySet::Outcome::valid) return check_workload(policy, issuer, claims, signed_part, now);
  return {.detail = kNotSigned, .lacks_key = issuer.url && outcome == KeySet::Outcome::no_such_key};
}

TokenCheck verify_own(const Policy& policy, std::string_view text, WallTime now, SignatureCheck& signature) {
  const auto& settings = *policy.tokens;
  const auto parts = split(text, '.');
  const auto signed_part = text.substr(0, text.rfind('.'));
  // The algorithm is ours to choose, whatever the header says (RFC 8725 3.1).
  if (auto keys = std::accumulate(settings.keys.begin(), settings.keys.end(), std::string());
      keys != signature.keys) {
    const bool holds = is_signed(settings, signed_part, parts[2]);
    signature = {std::move(keys), holds ? KeySet::Outcome::valid : KeySet::Outcome::invalid};
  }
  if (signature.outcome != KeySet::Outcome::valid) return {.detail = kNotSigned};

  const auto header = parse_part(parts[0]);
  if (!header || (text_of(*header, "alg") != "EdDSA" && text_of(*header, "alg") != "Ed25519") ||
      header->contains("crit")) {
    return {.detail = kStrangeHeader};
  }
  const auto claims = parse_part(parts[1]);
  if (!claims) return {.detail = "the token's claims are not a JSON object"};
  TokenCheck check{.id = std::string(text_of(*claims, "jti")),
                   .subject = std::string(text_of(*claims, "sub"))};
  if (check.id.empty()) check.id = hashed_id(signed_part);
  const auto refuse = [&](std::string_view detail) {
    check.detail = detail;
    return check;
  };
  if (text_of(*claims, "iss") != settings.issuer) return refuse(kOtherIssuer);
  const auto expires = check_terms(policy, {{&settings.audience, 1}}, *claims, now, check);
  if (!expires) return check;
  if (policy.find_client(check.subject) == nullptr)
    return refuse("the token's subject is not one of the policy's clients");
  Token token{check.id, check.subject, *expires, scope_of(*claims)};
  if (claims->contains("allow") && !token.scope)
    return refuse("the token's \"allow\" is not a list of rules");
  check.token = std::make_shared<const Token>(std::move(token));
  return check;
}

}  // namespace

Verdict Token::narrow(Verdict verdict, const Destination& destination) const {
  if (!scope || !verdict.allows()) return verdict;
  const RuleMatcher matcher(destination);
  Readings covered;
  for (const auto& rule : *scope) {
    if (!rule.host().matches(destination.host)) continue;
    const auto readings = matcher.allowed_by(rule);
    if (!matcher.meets_content_rule(rule)) {
      covered |= readings;
    } else if (readings.all()) {
      verdict.scope_content.push_back(rule.options().content);
    }
    verdict.inspect |= rule.names_requests() && matcher.port_fits(rule);
  }
  verdict.any_protocol &= !verdict.inspect;
  if (covered.all()) verdict.scope_content.clear();
  return covered.all() || !verdict.scope_content.empty() ? verdict : Verdict::deny(Reason::token_scope);
}

TokenCheck verify_token(const Policy& policy, std::string_view text, WallTime now,
                        const FetchedKeys& fetched_keys, SignatureCheck* last) {
  SignatureCheck first;
  auto& signature = last != nullptr ? *last : first;
  if (!policy.tokens) return {.detail = "this gate takes no tokens"};
  if (text.size() > kMaxTokenSize || std::count(text.begin(), text.end(), '.') != 2)
    return {.detail = "the password is not a token"};
  if (const auto& issuers = policy.tokens->oidc; !issuers.empty()) {
    const auto claims = parse_part(split(text, '.')[1]).value_or(object());
    const auto named = text_of(claims, "iss");
    const auto issuer = std::ranges::find(issuers, named, &OidcIssuer::issuer);
    if (issuer != issuers.end())
      return verify_workload(policy, *issuer, claims, text, now, fetched_keys, signature);
    if (named != policy.tokens->issuer) return {.detail = kOtherIssuer};
  }
  return verify_own(policy, text, now, signature);
}

std::string sign_token(const Ed25519Key& key, std::string_view claims) {
  const auto signed_part = base64url_encode(R"({"alg":"EdDSA"})") + "." + base64url_encode(claims);
  return signed_part + "." + base64url_encode(key.sign(signed_part));
}

}  // namespace weir::policy
