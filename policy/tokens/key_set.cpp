#include "policy/tokens/key_set.hpp"

#include <fmt/core.h>
#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>

#include <algorithm>
#include <array>
#include <boost/json/parse.hpp>

#include "base/base64.hpp"
#include "base/phrases.hpp"
#include "policy/file/loading.hpp"
#include "policy/tokens/json_members.hpp"

namespace weir::policy {
namespace {

using BigNumber = std::unique_ptr<BIGNUM, decltype(&BN_free)>;
using ParameterList = std::unique_ptr<OSSL_PARAM_BLD, decltype(&OSSL_PARAM_BLD_free)>;

// Fewer bits are weak (RFC 7518 3.3). More, or a longer exponent, would make a forged token costly.
constexpr int kLeastRsaBits = 2048, kMostRsaBits = 8192, kMostExponentBits = 32;
constexpr std::size_t kCoordinateBytes = 32;

const unsigned char* octets(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

BigNumber big_number(std::string_view bytes) {
  return {BN_bin2bn(octets(bytes), static_cast<int>(bytes.size()), nullptr), BN_free};
}

std::string decoded_member(const boost::json::object& jwk, std::string_view name) {
  auto text = text_of(jwk, name);
  while (text.ends_with('=')) text.remove_suffix(1);  // some issuers pad
  return base64url_decode(text).value_or("");
}

EVP_PKEY* public_key_from(const char* type, const ParameterList& list) {
  const std::unique_ptr<OSSL_PARAM, decltype(&OSSL_PARAM_free)> parameters(
      OSSL_PARAM_BLD_to_param(list.get()), OSSL_PARAM_free);
  const std::unique_ptr<EVP_PKEY_CTX, decltype(&EVP_PKEY_CTX_free)> context(
      EVP_PKEY_CTX_new_from_name(nullptr, type, nullptr), EVP_PKEY_CTX_free);
  EVP_PKEY* key = nullptr;
  if (parameters && context && EVP_PKEY_fromdata_init(context.get()) == 1)
    EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_PUBLIC_KEY, parameters.get());
  return key;
}

EVP_PKEY* rsa_key_of(const boost::json::object& jwk) {
  const auto modulus = big_number(decoded_member(jwk, "n")), exponent = big_number(decoded_member(jwk, "e"));
  const ParameterList list(OSSL_PARAM_BLD_new(), OSSL_PARAM_BLD_free);
  const auto has_bits = [](const BigNumber& number, int least, int most) {
    return number && BN_num_bits(number.get()) >= least && BN_num_bits(number.get()) <= most;
  };
  const bool is_sound = list && has_bits(modulus, kLeastRsaBits, kMostRsaBits) &&
                        has_bits(exponent, 2, kMostExponentBits) &&
                        OSSL_PARAM_BLD_push_BN(list.get(), OSSL_PKEY_PARAM_RSA_N, modulus.get()) == 1 &&
                        OSSL_PARAM_BLD_push_BN(list.get(), OSSL_PKEY_PARAM_RSA_E, exponent.get()) == 1;
  return is_sound ? public_key_from("RSA", list) : nullptr;
}

// OpenSSL refuses a point that is not on the curve.
EVP_PKEY* p256_key_of(const boost::json::object& jwk) {
  const auto point = "\x04" + decoded_member(jwk, "x") + decoded_member(jwk, "y");
  const ParameterList list(OSSL_PARAM_BLD_new(), OSSL_PARAM_BLD_free);
  const bool is_sound =
      list && OSSL_PARAM_BLD_push_utf8_string(list.get(), OSSL_PKEY_PARAM_GROUP_NAME, "P-256", 0) == 1 &&
      OSSL_PARAM_BLD_push_octet_string(list.get(), OSSL_PKEY_PARAM_PUB_KEY, point.data(), point.size()) == 1;
  return is_sound ? public_key_from("EC", list) : nullptr;
}

EVP_PKEY* ed25519_key_of(const boost::json::object& jwk) {
  const auto bytes = decoded_member(jwk, "x");
  return EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, octets(bytes), bytes.size());
}

struct KeyType {
  std::string_view algorithm, type, curve;
  EVP_PKEY* (*read)(const boost::json::object&);
};

constexpr std::array kKeyTypes = {KeyType{"RS256", "RSA", "", rsa_key_of},
                                  KeyType{"ES256", "EC", "P-256", p256_key_of},
                                  KeyType{"EdDSA", "OKP", "Ed25519", ed25519_key_of}};

// RFC 9864 gives EdDSA on this curve a second name.
std::string_view usual_name(std::string_view algorithm) {
  return algorithm == "Ed25519" ? "EdDSA" : algorithm;
}

const KeyType* type_of(const boost::json::object& jwk) {
  if (jwk.contains("use") && text_of(jwk, "use") != "sig") return nullptr;
  const auto* found = std::ranges::find_if(kKeyTypes, [&](const KeyType& one) {
    return one.type == text_of(jwk, "kty") && one.curve == text_of(jwk, "crv") &&
           (!jwk.contains("alg") || one.algorithm == usual_name(text_of(jwk, "alg")));
  });
  return found == kKeyTypes.end() ? nullptr : found;
}

// A token has the two numbers side by side, and OpenSSL takes them in DER. Empty if it is malformed.
std::string ecdsa_in_der(std::string_view signature) {
  const std::unique_ptr<ECDSA_SIG, decltype(&ECDSA_SIG_free)> pair(ECDSA_SIG_new(), ECDSA_SIG_free);
  if (!pair || signature.size() != 2 * kCoordinateBytes) return {};
  auto r = big_number(signature.substr(0, kCoordinateBytes)),
       s = big_number(signature.substr(kCoordinateBytes));
  if (!r || !s) return {};
  ECDSA_SIG_set0(pair.get(), r.release(), s.release());
  std::string der(static_cast<std::size_t>(std::max(i2d_ECDSA_SIG(pair.get(), nullptr), 0)), '\0');
  auto* end = reinterpret_cast<unsigned char*>(der.data());
  if (!der.empty()) i2d_ECDSA_SIG(pair.get(), &end);
  return der;
}

bool signature_holds(EVP_PKEY* key, const EVP_MD* digest, std::string_view message,
                     std::string_view signature) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const bool holds = context && EVP_DigestVerifyInit(context.get(), nullptr, digest, nullptr, key) == 1 &&
                     EVP_DigestVerify(context.get(), octets(signature), signature.size(), octets(message),
                                      message.size()) == 1;
  ERR_clear_error();
  return holds;
}

boost::json::object document_in(std::string_view json) {
  boost::json::error_code error;
  auto value = boost::json::parse(json, error);
  return value.is_object() ? std::move(value.get_object()) : boost::json::object();
}

}  // namespace

Result<KeySet> KeySet::parse(std::string_view json) {
  const auto document = document_in(json);
  const auto* listed = document.if_contains("keys");
  if (listed == nullptr || !listed->is_array())
    return Error{R"(it is not a JSON Web Key Set, which looks like {"keys": [...]})"};
  if (listed->get_array().size() > kMaxIssuerKeys)
    return Error{fmt::format("it has more than {} keys", kMaxIssuerKeys)};
  KeySet set;
  set.digest_ = sha256(json);
  for (const auto& entry : listed->get_array()) {
    const auto* jwk = entry.if_object();
    const auto* type = jwk != nullptr ? type_of(*jwk) : nullptr;
    if (type == nullptr) continue;
    std::shared_ptr<EVP_PKEY> key(type->read(*jwk), EVP_PKEY_free);
    if (key) set.keys_.push_back({std::string(text_of(*jwk, "kid")), type->algorithm, std::move(key)});
  }
  ERR_clear_error();
  return set;
}

bool KeySet::knows(std::string_view algorithm) {
  return std::ranges::count(kKeyTypes, usual_name(algorithm), &KeyType::algorithm) > 0;
}

KeySet::Outcome KeySet::verify(std::string_view algorithm, std::string_view key_id, std::string_view message,
                               std::string_view signature) const {
  algorithm = usual_name(algorithm);
  const auto encoded = algorithm == "ES256" ? ecdsa_in_der(signature) : std::string(signature);
  std::size_t tried = 0;
  bool is_named = false;
  for (const auto& key : keys_) {
    if (!key_id.empty() && !key.id.empty() && key.id != key_id) continue;
    is_named |= !key_id.empty() && key.id == key_id;
    if (key.algorithm != algorithm || ++tried > kMaxKeysTried) continue;
    if (signature_holds(key.key.get(), algorithm == "EdDSA" ? nullptr : EVP_sha256(), message, encoded))
      return Outcome::valid;
  }
  return is_named ? Outcome::invalid : Outcome::no_such_key;
}

Result<Url> key_set_url_in(std::string_view discovery_json, std::string_view issuer) {
  const auto document = document_in(discovery_json);
  const auto named = text_of(document, "issuer");
  if (named.empty()) return Error{R"(it is not a discovery document; name the keys with "jwks")"};
  if (named != issuer) {
    return Error{fmt::format(
        R"(it calls its issuer "{}"; "issuer" must be spelled as tokens spell their "iss")", excerpt(named))};
  }
  auto url = Url::parse(text_of(document, "jwks_uri"));
  if (!url || !url->tls) return Error{R"(its "jwks_uri" is not an https URL; name the keys with "jwks")"};
  return url;
}

}  // namespace weir::policy
