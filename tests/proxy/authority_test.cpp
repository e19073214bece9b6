#include <gtest/gtest.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "proxy/tls/box_trust.hpp"
#include "proxy/tls/certificate_authority.hpp"
#include "proxy/tls/root_index.hpp"
#include "tests/lab/files.hpp"
#include "tests/proxy/fixture.hpp"

namespace weir::proxy {
namespace {

using namespace std::string_literals;
using std::chrono::days;

Owned<X509> leaf_for(const CertificateAuthority& authority, const std::string& host) {
  return authority.issue(policy::Host::parse(host).value(), *CertificateAuthority::generate_key(), days(7));
}

// What a strict client that trusts only `root`, and asked for `host`, says of the leaf.
int verdict_on(X509& leaf, const CertificateAuthority& root, const std::string& host) {
  const std::unique_ptr<X509_STORE, decltype(&X509_STORE_free)> store(X509_STORE_new(), X509_STORE_free);
  const std::unique_ptr<X509_STORE_CTX, decltype(&X509_STORE_CTX_free)> check(X509_STORE_CTX_new(),
                                                                              X509_STORE_CTX_free);
  X509_STORE_add_cert(store.get(), root.chain().front().get());
  X509_STORE_CTX_init(check.get(), store.get(), &leaf, nullptr);
  X509_STORE_CTX_set_purpose(check.get(), X509_PURPOSE_SSL_SERVER);
  X509_VERIFY_PARAM* const wanted = X509_STORE_CTX_get0_param(check.get());
  X509_VERIFY_PARAM_set_flags(wanted, X509_V_FLAG_X509_STRICT | X509_V_FLAG_CHECK_SS_SIGNATURE);
  if (X509_VERIFY_PARAM_set1_ip_asc(wanted, host.c_str()) != 1)
    X509_VERIFY_PARAM_set1_host(wanted, host.data(), host.size());
  X509_verify_cert(check.get());
  return X509_STORE_CTX_get_error(check.get());
}

int verdict_on(const CertificateAuthority& authority, const std::string& host) {
  return verdict_on(*leaf_for(authority, host), authority, host);
}

TEST(CertificateAuthority, IssuesWhatAStrictClientAcceptsForThatHostAlone) {
  const auto authority = CertificateAuthority::generate(days(30));
  for (const auto& host : {"api.example.com"s, "build_01.example.com"s, std::string(63, 'a') + ".example.com",
                           "203.0.113.7"s, "2001:db8::1"s}) {
    const auto leaf = leaf_for(authority, host);
    EXPECT_EQ(verdict_on(*leaf, authority, host), X509_V_OK) << host;
    EXPECT_EQ(verdict_on(*leaf, authority, "other.example.com"), X509_V_ERR_HOSTNAME_MISMATCH);
    EXPECT_NE(verdict_on(*leaf, CertificateAuthority::generate(days(30)), host), X509_V_OK);
    EXPECT_EQ(X509_check_ca(leaf.get()), 0);
  }
}

TEST(RootIndex, ParsesOnlyTheCasThatACertificateNames) {
  const auto issuer = CertificateAuthority::generate(days(1)),
             other = CertificateAuthority::generate(days(1));
  const auto leaf = leaf_for(issuer, "a.example"),
             pinned = leaf_for(CertificateAuthority::generate(days(1)), "b.example");
  RootIndex index(other.certificate_pem() +
                  "-----BEGIN CERTIFICATE-----\nMAMCAQE=\n-----END CERTIFICATE-----\n" +
                  issuer.certificate_pem() + to_pem(*pinned));
  const std::unique_ptr<X509_STORE, decltype(&X509_STORE_free)> store(X509_STORE_new(), X509_STORE_free);
  const auto* held = X509_STORE_get0_objects(store.get());

  index.add_candidates(*leaf_for(CertificateAuthority::generate(days(1)), "c.example"), *store);
  EXPECT_EQ(sk_X509_OBJECT_num(held), 0);
  index.add_candidates(*leaf, *store);
  ASSERT_EQ(sk_X509_OBJECT_num(held), 1);
  EXPECT_EQ(to_pem(*X509_OBJECT_get0_X509(sk_X509_OBJECT_value(held, 0))), issuer.certificate_pem());
  index.add_candidates(*pinned, *store);
  EXPECT_EQ(sk_X509_OBJECT_num(held), 2);
}

TEST(CertificateAuthority, NamesItsOwnKeyAsItsIssuers) {
  const auto authority = CertificateAuthority::generate(days(30));
  X509* const own = authority.chain().front().get();
  ASSERT_NE(X509_get0_authority_key_id(own), nullptr);
  EXPECT_EQ(ASN1_OCTET_STRING_cmp(X509_get0_authority_key_id(own), X509_get0_subject_key_id(own)), 0);
}

TEST(CertificateAuthority, ForSomeDomainsCannotVouchForOthersOrForAddresses) {
  const auto authority =
      CertificateAuthority::generate(days(30), {policy::Hostname::parse("example.com").value()});
  EXPECT_EQ(verdict_on(authority, "example.com"), X509_V_OK);
  EXPECT_EQ(verdict_on(authority, "a.b.example.com"), X509_V_OK);
  EXPECT_EQ(verdict_on(authority, "notexample.com"), X509_V_ERR_PERMITTED_VIOLATION);
  EXPECT_EQ(verdict_on(authority, "203.0.113.7"), X509_V_ERR_EXCLUDED_VIOLATION);
  EXPECT_EQ(verdict_on(authority, "2001:db8::1"), X509_V_ERR_EXCLUDED_VIOLATION);
}

class AuthorityFiles : public testing::Test {
 protected:
  Result<CertificateAuthority> load(const std::string& certificate, const std::string& key) {
    FileSnapshot files{{{"ca.pem", certificate}, {"ca.key", key}}};
    return CertificateAuthority::load("ca.pem", "ca.key", files);
  }

  const lab::TempDir folder;
  const CertificateAuthority made = CertificateAuthority::generate(days(30));
};

TEST_F(AuthorityFiles, LoadAsWindowsSavesThem) {
  const auto as_utf16 = [](const std::string& text) {
    std::string bytes = "\xff\xfe";
    for (const char c : text) bytes += c == '\n' ? "\r\0\n\0"s : std::string{c, '\0'};
    return bytes;
  };
  const auto loaded = load(as_utf16(made.certificate_pem()), as_utf16(made.key_pem())).value();
  EXPECT_EQ(verdict_on(*leaf_for(loaded, "example.com"), made, "example.com"), X509_V_OK);
}

TEST_F(AuthorityFiles, ThatAreUnfitAreRefusedWithTheCause) {
  const auto expired = CertificateAuthority::generate(days(-1));
  const auto key = made.key_pem();
  const Owned<EVP_PKEY> same_key(PEM_read_bio_PrivateKey(bio_reading(key).get(), nullptr, nullptr, nullptr));
  const auto leaf = made.issue(policy::Host::parse("example.com").value(), *same_key, days(1));
  const auto certificate = made.certificate_pem();
  const std::tuple<std::string, std::string, std::string_view> cases[] = {
      {"0\x82\1\0"s, key, "-inform der"},
      {certificate + certificate.substr(0, 99), key, "certificate 2 is damaged"},
      {certificate, "", "not a PEM private key"},
      {certificate, expired.key_pem(), "is not the key of"},
      {to_pem(*leaf), key, "not the certificate of a CA"},
      {expired.certificate_pem(), expired.key_pem(), "has expired"},
  };
  for (const auto& [certificate_text, key_text, cause] : cases) {
    const auto loaded = load(certificate_text, key_text);
    ASSERT_FALSE(loaded) << cause;
    EXPECT_TRUE(lab::contains(loaded.error().message, cause)) << loaded.error().message;
  }
}

TEST_F(AuthorityFiles, GiveABoxTheHostsRootsButNoKeyThatLiesAmongThem) {
  const auto hosts_own = CertificateAuthority::generate(days(30));
  ::setenv("SSL_CERT_FILE",
           folder.write("roots.pem", hosts_own.key_pem() + hosts_own.certificate_pem()).c_str(), 1);
  const auto hashed = CertificateAuthority::generate(days(30));
  folder.write("certs/0123abcd.0", hashed.certificate_pem());
  folder.write("certs/4567abcd.0", hosts_own.certificate_pem());
  folder.write("certs/unhashed.pem", CertificateAuthority::generate(days(30)).certificate_pem());
  ::setenv("SSL_CERT_DIR", (folder / "certs").c_str(), 1);
  Provisions provisions;
  provide_trust(provisions, made.certificate_pem(), SystemRoots::find());
  ::unsetenv("SSL_CERT_FILE");
  ::unsetenv("SSL_CERT_DIR");

  const auto file_of = [&](std::string_view name) {
    for (const auto& variable : provisions.variables) {
      for (const auto& file : provisions.files) {
        if (variable.name == name && variable.value == file.path) return file.content;
      }
    }
    return ""s;
  };
  EXPECT_EQ(file_of("SSL_CERT_FILE"),
            made.certificate_pem() + hosts_own.certificate_pem() + hashed.certificate_pem());
  EXPECT_EQ(file_of("NODE_EXTRA_CA_CERTS"), made.certificate_pem());
}

TEST_F(AuthorityFiles, BecomeAJavaStoreWithEachCertificate) {
  unsigned char* bytes = nullptr;
  const int size = i2d_X509(made.chain().front().get(), &bytes);
  const std::string der(bytes, bytes + size);
  OPENSSL_free(bytes);
  auto untidy = made.certificate_pem();
  untidy.insert(untidy.find('\n', 40), "  \r");

  const auto store = to_java_trust_store(made.key_pem() + made.certificate_pem() + untidy);
  EXPECT_EQ(to_hex(store.substr(0, 12)), "feedfeed0000000200000002");
  EXPECT_TRUE(
      lab::contains(store, sized(2, "root-1") + std::string(8, '\0') + sized(2, "X.509") + sized(4, der)));
}

}  // namespace
}  // namespace weir::proxy
