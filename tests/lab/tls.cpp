#include "tests/lab/tls.hpp"

#include <fmt/core.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>

#include "base/ip_address.hpp"
#include "base/random.hpp"
#include "base/text.hpp"

namespace weir::lab {
namespace {

using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;
using File = std::unique_ptr<BIO, decltype(&BIO_free)>;
using Extensions = std::vector<std::pair<const char*, std::string>>;

File open_file(const std::string& path, const char* mode) {
  return {BIO_new_file(path.c_str(), mode), BIO_free};
}

// Without an issuer the certificate signs itself.
Identity make_identity(const TempDir& folder, const Identity* issuer, const std::string& common_name,
                       const Extensions& extensions, int days) {
  const auto label = "lab-" + to_hex(random_bytes(6));
  const Key key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const Certificate certificate(X509_new(), X509_free);
  Key issuer_key(nullptr, EVP_PKEY_free);
  Certificate issuer_certificate(nullptr, X509_free);
  if (issuer != nullptr) {
    issuer_key.reset(PEM_read_bio_PrivateKey(open_file(issuer->key, "re").get(), nullptr, nullptr, nullptr));
    issuer_certificate.reset(
        PEM_read_bio_X509(open_file(issuer->certificate, "re").get(), nullptr, nullptr, nullptr));
  }
  X509* const made = certificate.get();
  X509* const signer = issuer != nullptr ? issuer_certificate.get() : made;

  X509_set_version(made, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(made), std::stol(label.substr(4), nullptr, 16));
  X509_time_adj_ex(X509_getm_notBefore(made), -10, 0, nullptr);
  X509_time_adj_ex(X509_getm_notAfter(made), days, 0, nullptr);
  X509_set_pubkey(made, key.get());
  X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(common_name.c_str()), -1, -1, 0);
  X509_set_issuer_name(made, X509_get_subject_name(signer));
  X509V3_CTX context{};
  X509V3_set_ctx(&context, signer, made, nullptr, nullptr, 0);
  for (const auto& [name, value] : extensions) {
    X509_EXTENSION* const extension = X509V3_EXT_conf(nullptr, &context, name, value.c_str());
    if (extension == nullptr) throw Failure(fmt::format("cannot put {} into a certificate", value));
    X509_add_ext(made, extension, -1);
    X509_EXTENSION_free(extension);
  }
  X509_sign(made, issuer != nullptr ? issuer_key.get() : key.get(), EVP_sha256());

  Identity identity{folder / (label + ".pem"), folder.write(label + ".key", "", 0600)};
  PEM_write_bio_X509(open_file(identity.certificate, "we").get(), made);
  PEM_write_bio_PrivateKey(open_file(identity.key, "we").get(), key.get(), nullptr, nullptr, 0, nullptr,
                           nullptr);
  return identity;
}

}  // namespace

Authority::Authority()
    : root_(make_identity(folder_, nullptr, "Lab CA " + to_hex(random_bytes(4)),
                          {{"basicConstraints", "critical,CA:TRUE"},
                           {"keyUsage", "critical,keyCertSign,cRLSign"},
                           {"subjectKeyIdentifier", "hash"}},
                          2)) {}

Identity Authority::issue(const std::vector<std::string>& names, int days) const {
  std::string alternatives;
  for (const auto& name : names)
    alternatives += fmt::format(",{}:{}", IpAddress::parse(name) ? "IP" : "DNS", name);
  constexpr std::size_t kLongestCommonName = 64;
  return make_identity(folder_, &root_, names.at(0).substr(0, kLongestCommonName),
                       {{"subjectAltName", alternatives.substr(1)},
                        {"keyUsage", "critical,digitalSignature"},
                        {"extendedKeyUsage", "serverAuth,clientAuth"},
                        {"authorityKeyIdentifier", "keyid"}},
                       days);
}

}  // namespace weir::lab
