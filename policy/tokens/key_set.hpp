#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "policy/match/host.hpp"

struct evp_pkey_st;

// What an OpenID Connect issuer publishes: its keys (RFC 7517), and where they are.
namespace weir::policy {

constexpr std::size_t kMaxKeySetBytes = std::size_t{256} * 1024;
constexpr std::size_t kMaxIssuerKeys = 128;
// A token may name no key, or one whose id several have.
constexpr std::size_t kMaxKeysTried = 8;

// Safe to share between threads.
class KeySet {
 public:
  // Leaves out each key that is malformed, weak, or not for RS256, ES256 or EdDSA signatures.
  static Result<KeySet> parse(std::string_view json);

  static bool knows(std::string_view algorithm);
  bool empty() const { return keys_.empty(); }
  // Of the document that it was read from.
  const std::string& digest() const { return digest_; }

  enum class Outcome { valid, invalid, no_such_key };
  // A key's type fixes its algorithm, so `algorithm` only chooses among keys (RFC 8725 3.1).
  Outcome verify(std::string_view algorithm, std::string_view key_id, std::string_view message,
                 std::string_view signature) const;

 private:
  struct Key {
    std::string id;
    std::string_view algorithm;
    std::shared_ptr<evp_pkey_st> key;
  };

  std::vector<Key> keys_;
  std::string digest_;
};

// The `jwks_uri` of a discovery document, which must be this issuer's own.
Result<Url> key_set_url_in(std::string_view discovery_json, std::string_view issuer);

}  // namespace weir::policy
