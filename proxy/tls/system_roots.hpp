#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "policy/policy.hpp"

// Finds the CAs that this machine trusts. It reads files, so it runs in the supervisor.
namespace weir::proxy {

// Where distributions keep the bundle of the CAs that they trust.
inline constexpr std::array kSystemBundles = {
    "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch, Alpine, NixOS
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora, RHEL
    "/etc/pki/tls/certs/ca-bundle.crt",                   // RHEL, NixOS
    "/etc/ssl/ca-bundle.pem",                             // openSUSE
    "/etc/pki/tls/cert.pem",
    "/etc/ssl/cert.pem"};

// The variables through which programs take a bundle in the place of their own.
inline constexpr std::array kBundleVariables = {
    "SSL_CERT_FILE",     "AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO", "CONDA_SSL_VERIFY",
    "CURL_CA_BUNDLE",    "DENO_CERT",     "GIT_SSL_CAINFO",    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "NIX_SSL_CERT_FILE", "PIP_CERT",      "REQUESTS_CA_BUNDLE"};
constexpr std::string_view kNodeVariable = "NODE_EXTRA_CA_CERTS";

constexpr std::string_view kNoRootsCure =
    "install the package ca-certificates, or name a PEM file of CAs in SSL_CERT_FILE or under tls.trust";

// A file or a folder of CAs that one of this process's variables names.
struct NamedRoots {
  struct File {
    std::string name;  // in the folder; empty if `path` is the file itself
    std::string pem;   // certificates, and nothing else
  };

  std::string variable;
  std::string path;

  // Opens no file.
  static std::vector<NamedRoots> from_environment();
  // Warns if it finds no certificate.
  std::vector<File> read() const;
};

// The distribution's CAs, and those that variables name. As in OpenSSL, $SSL_CERT_FILE takes the place of the
// distribution's bundle, and $SSL_CERT_DIR that of its folder.
struct SystemRoots {
  struct Source {
    std::string variable;  // empty for the distribution's
    std::string path;
    std::size_t count = 0;  // without those that an earlier source holds too
  };

  std::string pem;
  std::string for_node;  // those in $NODE_EXTRA_CA_CERTS, which Node adds to a list of its own
  std::vector<Source> sources;

  // Reading the distribution's folder takes most of the time, and a box sees that folder by itself.
  enum class Folder { always, only_without_bundle };
  static SystemRoots find(Folder folder = Folder::always);
};

// Whether the gate will have to verify origins, with no CA of `tls.trust` to verify them by.
bool needs_system_roots(const policy::Policy& policy);

// Each certificate from its BEGIN line to the end of its END line, and nothing else: a file of
// certificates may hold a private key too.
std::vector<std::string_view> certificate_blocks(std::string_view pem);
// The bytes that such a block encodes. Empty if it is damaged.
std::string der_of(std::string_view block);

}  // namespace weir::proxy
