#pragma once

#include <openssl/types.h>

#include <memory>
#include <string_view>

#include "base/result.hpp"

struct ssl_session_st;

namespace weir::proxy {

struct OpenSslFree {
  void operator()(BIO* object) const;
  void operator()(EVP_PKEY* object) const;
  void operator()(SSL* object) const;
  void operator()(SSL_CTX* object) const;
  void operator()(ssl_session_st* object) const;
  void operator()(X509* object) const;
};
template <class T>
using Owned = std::unique_ptr<T, OpenSslFree>;

// "`step`: reason", from this thread's error queue, which it empties.
Error openssl_error(std::string_view step);

// Throws Failure unless `succeeded`: for calls that fail only for want of memory or by a bug.
void require_openssl(bool succeeded, std::string_view step);

// `text` must outlive it.
Owned<BIO> bio_reading(std::string_view text);

}  // namespace weir::proxy
