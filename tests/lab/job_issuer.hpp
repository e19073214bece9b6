#pragma once

#include <fmt/core.h>
#include <openssl/evp.h>

#include <ctime>
#include <memory>
#include <string>

#include "base/base64.hpp"

namespace weir::lab {

// Signs an OpenID Connect token for each job of acme/web, as https://api.example.
class JobIssuer {
 public:
  std::string key_set() const {
    std::string bytes(32, '\0');
    auto size = bytes.size();
    EVP_PKEY_get_raw_public_key(key_.get(), reinterpret_cast<unsigned char*>(bytes.data()), &size);
    return fmt::format(R"({{"keys":[{{"kty":"OKP","crv":"Ed25519","kid":"k","x":"{}"}}]}})",
                       base64url_encode(bytes));
  }

  std::string token_for(int job, int seconds = 60) const {
    const auto claims = fmt::format(
        R"({{"iss":"https://api.example","aud":"weir","repository":"acme/web","jti":"job-{}","exp":{}}})",
        job, std::time(nullptr) + seconds);
    const auto text = base64url_encode(R"({"alg":"EdDSA","kid":"k"})") + '.' + base64url_encode(claims);
    const std::shared_ptr<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
    std::string signature(64, '\0');
    auto size = signature.size();
    EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key_.get());
    EVP_DigestSign(context.get(), reinterpret_cast<unsigned char*>(signature.data()), &size,
                   reinterpret_cast<const unsigned char*>(text.data()), text.size());
    return text + '.' + base64url_encode(signature);
  }

 private:
  std::shared_ptr<EVP_PKEY> key_{EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"), EVP_PKEY_free};
};

}  // namespace weir::lab
