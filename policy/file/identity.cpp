#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "base/text.hpp"
#include "policy/file/loading.hpp"
#include "policy/tokens/ed25519.hpp"
#include "policy/tokens/key_set.hpp"

namespace weir::policy {
namespace {

// A forged token is tried against each.
constexpr std::size_t kMaxTokenKeys = 8;
constexpr std::size_t kMaxIssuers = 64;
constexpr Duration kMaxExpiryLeeway = std::chrono::hours(24);
// Kubernetes replaces a token when a fifth of its life is left, which is two minutes at the least.
constexpr Duration kBearerTokenRefresh = std::chrono::minutes(1);

// The gate gets its bytes with the policy's own.
std::string read_issuers_file(Loading& loading, const yaml::Node& node, const std::string& path) {
  auto bytes = node.value_of(loading.inputs.files.read(path, kMaxKeySetBytes));
  loading.add_to_hash(bytes);
  return bytes;
}

void read_jwks(Loading& loading, const yaml::Node& node, OidcIssuer& issuer) {
  if (node.string().find("://") != npos) {
    issuer.url = read_endpoint(node);
    return;
  }
  const auto path = loading.name_file(node, node.string(), false);
  auto keys = KeySet::parse(read_issuers_file(loading, node, path));
  if (!keys) node.fail(fmt::format("{}: {}", path, keys.error().message));
  if (keys->empty()) node.fail(path + " has no key for RS256 (of 2,048 to 8,192 bits), ES256 or EdDSA");
  issuer.keys = std::make_shared<const KeySet>(std::move(*keys));
}

// As a credential, it is read and kept fresh by the supervisor, and hidden from a box.
std::shared_ptr<const Credential> read_bearer_token(Loading& loading, const yaml::Node& node,
                                                    std::size_t number) {
  return loading.policy.credentials.emplace_back(std::make_shared<const Credential>(
      Credential{.name = fmt::format("OIDC_BEARER_TOKEN_{}", number),
                 .origin = node.origin(),
                 .from = {.kind = Credential::Source::Kind::file,
                          .name = loading.name_file(node, node.string(), true),
                          .refresh = kBearerTokenRefresh},
                 .header = Credential::Header{"Authorization", "Bearer "}}));
}

OidcIssuer read_issuer(Loading& loading, const yaml::Node& entry, std::size_t number) {
  using yaml::Node;
  OidcIssuer issuer{.origin = entry.origin()};
  entry.read({{"issuer", [&](const Node& node) { issuer.issuer = node.string(); }},
              {"audience", [&](const Node& node) { issuer.audiences = node.strings(); }},
              {"expiry_leeway",
               [&](const Node& node) {
                 issuer.expiry_leeway = read_duration(node);
                 if (issuer.expiry_leeway > kMaxExpiryLeeway)
                   node.fail(R"("expiry_leeway" may be at most 24h)");
               }},
              {"jwks", [&](const Node& node) { read_jwks(loading, node, issuer); }},
              {"addresses", [&](const Node& node) { issuer.addresses = read_ranges(node); }},
              {"ca",
               [&](const Node& node) {
                 issuer.ca = loading.name_file(node, node.string(), false);
                 read_issuers_file(loading, node, *issuer.ca);
               }},
              {"bearer_token_file",
               [&](const Node& node) { issuer.bearer_token = read_bearer_token(loading, node, number); }}});
  if (issuer.issuer.empty() || issuer.audiences.empty() || std::ranges::count(issuer.audiences, "") > 0)
    entry.fail(R"(an entry of "oidc" needs "issuer" and "audience", as tokens have them in "iss" and "aud")");
  if (issuer.keys && (issuer.ca || issuer.bearer_token || !issuer.addresses.empty()))
    entry.fail(
        R"(with a file in "jwks" nothing is fetched; remove "addresses", "ca" and "bearer_token_file")");
  if (issuer.keys || issuer.url) return issuer;

  issuer.discovers = true;
  issuer.url = read_endpoint(*entry.find("issuer"));
  if (issuer.url->path.ends_with('/')) issuer.url->path.pop_back();
  issuer.url->path += "/.well-known/openid-configuration";
  return issuer;
}

void add_claims(const yaml::Node& map, const std::string& prefix, std::vector<ClaimPattern>& claims) {
  if (map.entries().empty()) map.fail(fmt::format(R"("{}" needs a claim, like {{sub: VALUE}})", map.key));
  for (const auto& entry : map.entries()) {
    const auto name = prefix + entry.key;
    if (entry.kind == yaml::Node::Kind::map) {
      add_claims(entry, name + ".", claims);
      continue;
    }
    if (short_list(entry).empty())
      entry.fail("a claim needs a value, or a list of values of which one must match");
    std::erase_if(claims, [&](const ClaimPattern& lower) { return lower.name == name; });
    claims.push_back({name, entry.strings()});
  }
}

}  // namespace

TokenSettings read_tokens(Loading& loading, const yaml::Node& map) {
  using yaml::Node;
  auto tokens = loading.policy.tokens.value_or(TokenSettings());
  const auto read_keys = [&](const Node& list) {
    if (tokens.keys.size() + list.items().size() > kMaxTokenKeys)
      list.fail(fmt::format("there may be at most {} keys", kMaxTokenKeys));
    for (const auto& item : list.items()) {
      const auto path = loading.name_file(item, item.string(), false);
      tokens.keys.push_back(
          item.value_of(Ed25519Key::load(path, Ed25519Key::Half::public_only, loading.inputs.files))
              .public_bytes());
      loading.add_to_hash(tokens.keys.back());
    }
  };
  const auto read_issuers = [&](const Node& list) {
    if (tokens.oidc.size() + list.items().size() > kMaxIssuers)
      list.fail(fmt::format("there may be at most {} issuers", kMaxIssuers));
    for (const auto& item : list.items()) {
      auto issuer = read_issuer(loading, item, tokens.oidc.size() + 1);
      if (std::ranges::count(tokens.oidc, issuer.issuer, &OidcIssuer::issuer) > 0)
        item.fail(R"(this issuer is listed twice; "audience" may be a list)");
      tokens.oidc.push_back(std::move(issuer));
    }
  };
  map.read({{"oidc", read_issuers},
            {"issuer", [&](const Node& node) { tokens.issuer = node.string(); }},
            {"audience", [&](const Node& node) { tokens.audience = node.string(); }},
            {"keys", read_keys},
            {"revoked", [&](const Node& list) {
               std::ranges::copy(list.strings(), std::back_inserter(tokens.revoked));
             }}});
  const bool takes_own =
      tokens.oidc.empty() || !tokens.issuer.empty() || !tokens.audience.empty() || !tokens.keys.empty();
  if (takes_own && (tokens.issuer.empty() || tokens.audience.empty() || tokens.keys.empty())) {
    map.fail(R"("tokens" needs "issuer", "audience" and "keys"; "weir token keygen NAME" makes a key, )"
             R"(and a platform's issuer goes under "oidc")");
  }
  if (std::ranges::count(tokens.oidc, tokens.issuer, &OidcIssuer::issuer) > 0)
    map.fail(R"("issuer" is also listed under "oidc"; give weir's own tokens another)");
  std::sort(tokens.revoked.begin(), tokens.revoked.end());
  return tokens;
}

void read_claims(const yaml::Node& map, Client& client) {
  add_claims(map, "", client.claims);
}

void read_token_limits(const yaml::Node& map, Client& client) {
  if (const auto* names = map.find("dns_names"))
    names->fail(R"(DNS queries carry no token; put "dns_names" under the client's "limits")");
  auto fields = traffic_limit_fields(client.token_limits);
  std::erase_if(fields, [](const yaml::Field& field) { return field.key == "dns_names"; });
  map.read(fields);
}

void index_sources(Policy& policy, const std::vector<std::string>& origins) {
  std::vector<Policy::SourceRange> all;
  for (std::size_t i = 0; i < policy.clients.size(); ++i) {
    for (const auto& range : policy.clients[i].sources) all.push_back({range, i});
  }
  std::stable_sort(all.begin(), all.end(), [](const auto& a, const auto& b) { return a.range < b.range; });
  // Two prefixes overlap only if one holds the other, and the wider comes first.
  for (const auto& entry : all) {
    if (policy.sources.empty() || !policy.sources.back().range.contains(entry.range.first())) {
      policy.sources.push_back(entry);
    } else if (const auto& wider = policy.sources.back(); wider.client != entry.client) {
      throw Failure(fmt::format(
          "{}: {} overlaps {} of the client \"{}\"; an address can identify only one client, so give "
          "them tokens instead",
          origins.at(entry.client), entry.range.to_string(), wider.range.to_string(),
          policy.clients[wider.client].name));
    }
  }
}

}  // namespace weir::policy
