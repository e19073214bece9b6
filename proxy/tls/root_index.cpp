#include "proxy/tls/root_index.hpp"

#include <openssl/err.h>
#include <openssl/x509.h>

#include <utility>

#include "proxy/tls/openssl.hpp"
#include "proxy/tls/system_roots.hpp"

namespace weir::proxy {
namespace {

// Null if the certificate is damaged. The fields are those of RFC 5280 section 4.1.
X509_NAME* parse_subject(std::string_view der) {
  const auto* at = reinterpret_cast<const unsigned char*>(der.data());
  const auto* const end = at + der.size();
  long length = 0;
  int tag = 0, tag_class = 0;
  const auto enter = [&] { return (ASN1_get_object(&at, &length, &tag, &tag_class, end - at) & 0x80) == 0; };
  for (int sequences = 2; sequences > 0; --sequences) {
    if (!enter()) return nullptr;
  }
  // The serial number, algorithm, issuer and validity. The version in front of them may be left out.
  for (int fields = 4; fields > 0; at += length) {
    if (!enter()) return nullptr;
    if (tag_class == V_ASN1_UNIVERSAL) --fields;
  }
  return d2i_X509_NAME(nullptr, &at, end - at);
}

}  // namespace

RootIndex::RootIndex(std::string_view bundle_pem) {
  for (const auto block : certificate_blocks(bundle_pem)) {
    auto der = der_of(block);
    if (auto* subject = parse_subject(der)) waiting_.push_back({{subject, X509_NAME_free}, std::move(der)});
  }
  ERR_clear_error();
}

void RootIndex::add_candidates(const X509& presented, X509_STORE& store) {
  const std::lock_guard lock(mutex_);
  // A certificate is also trusted if it is in the bundle itself.
  for (const auto* name : {X509_get_issuer_name(&presented), X509_get_subject_name(&presented)}) {
    std::erase_if(waiting_, [&](const Root& root) {
      if (X509_NAME_cmp(root.subject.get(), name) != 0) return false;
      const auto* bytes = reinterpret_cast<const unsigned char*>(root.der.data());
      ERR_set_mark();
      const Owned<X509> parsed(d2i_X509_AUX(nullptr, &bytes, std::ssize(root.der)));
      if (parsed) X509_STORE_add_cert(&store, parsed.get());
      ERR_pop_to_mark();
      return true;
    });
  }
}

}  // namespace weir::proxy
