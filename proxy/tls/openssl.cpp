#include "proxy/tls/openssl.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

namespace weir::proxy {

void OpenSslFree::operator()(BIO* object) const {
  BIO_free(object);
}
void OpenSslFree::operator()(EVP_PKEY* object) const {
  EVP_PKEY_free(object);
}
void OpenSslFree::operator()(SSL* object) const {
  SSL_free(object);
}
void OpenSslFree::operator()(SSL_CTX* object) const {
  SSL_CTX_free(object);
}
void OpenSslFree::operator()(SSL_SESSION* object) const {
  SSL_SESSION_free(object);
}
void OpenSslFree::operator()(X509* object) const {
  X509_free(object);
}

Error openssl_error(std::string_view step) {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return {reason != nullptr ? std::string(step) + ": " + reason : std::string(step)};
}

void require_openssl(bool succeeded, std::string_view step) {
  if (!succeeded) throw Failure(openssl_error(step).message);
}

Owned<BIO> bio_reading(std::string_view text) {
  return Owned<BIO>(BIO_new_mem_buf(text.empty() ? "" : text.data(), static_cast<int>(text.size())));
}

}  // namespace weir::proxy
