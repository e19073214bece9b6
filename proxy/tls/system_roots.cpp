#include "proxy/tls/system_roots.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <fnmatch.h>
#include <openssl/asn1.h>
#include <openssl/err.h>
#include <openssl/x509.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <unordered_set>

#include "base/base64.hpp"
#include "base/diagnostics.hpp"
#include "base/file.hpp"
#include "base/kernel.hpp"
#include "base/text.hpp"
#include "policy/match/rule_set.hpp"
#include "proxy/limits.hpp"

namespace weir::proxy {
namespace {

using RootFiles = std::vector<NamedRoots::File>;

// OpenSSL's own default is that of the machine that built it, which for a static weir is not this one.
constexpr std::array kSystemFolders = {"/etc/ssl/certs", "/etc/pki/tls/certs"};
constexpr std::array kOtherVariables = {"SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "npm_config_cafile",
                                        "NPM_CONFIG_CAFILE"};

// One damaged block makes OpenSSL refuse a whole bundle, so those are left out.
Result<std::string> read_pem(const std::string& path) {
  const auto file = open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);  // it may be a FIFO
  if (!file) return errno_error("cannot read " + path);
  const auto text = read_all(file.get(), limits::kPemFileBytes, path);
  if (!text) return text.error();
  std::string pem;
  pem.reserve(text->size() + 1);
  for (const auto block : certificate_blocks(*text)) {
    if (!der_of(block).empty()) (pem += block) += '\n';
  }
  if (pem.empty()) return Error{path + " holds no PEM certificate"};
  return pem;
}

Result<RootFiles> read_file_or_folder(const std::string& path) {
  const auto entries = entries_at(AT_FDCWD, path);
  if (!entries) {
    auto pem = read_pem(path);
    if (!pem) return pem.error();
    RootFiles one(1);
    one.front().pem = std::move(*pem);
    return one;
  }
  RootFiles files;
  for (const auto& entry : *entries) {
    // In a folder, OpenSSL heeds only the files that are named by a subject's hash, such as 5ad8a5d6.0.
    if (::fnmatch("+([0-9a-f]).+([0-9])", entry.name.c_str(), FNM_EXTMATCH) != 0) continue;
    if (auto pem = read_pem(path + "/" + entry.name)) files.push_back({entry.name, std::move(*pem)});
  }
  if (files.empty()) return Error{path + " holds no certificate that \"openssl rehash\" has named"};
  return files;
}

class RootCollector {
 public:
  void add(const NamedRoots& source, RootFiles files) {
    std::size_t count = 0;
    for (const auto& file : read_.emplace_back(std::move(files))) {
      if (roots.pem.empty()) roots.pem.reserve(file.pem.size());
      if (source.variable == kNodeVariable) roots.for_node += file.pem;
      for (const auto block : certificate_blocks(file.pem)) {
        if (!seen_.emplace(block).second) continue;
        (roots.pem += block) += '\n';
        ++count;
      }
    }
    if (count > 0) roots.sources.push_back({source.variable, source.path, count});
  }

  void add_first_of(std::vector<const char*> paths, const char* openssl_default) {
    paths.push_back(openssl_default);
    for (const char* path : paths) {
      auto files = read_file_or_folder(path);
      if (files) return add({"", path}, std::move(*files));
      if (const int code = files.error().code; code == EACCES || code == EFBIG)
        diagnostics::warn(files.error().message + "; the CAs in it are not trusted");
    }
  }

  SystemRoots roots;

 private:
  std::deque<RootFiles> read_;
  std::unordered_set<std::string_view> seen_;  // in those
};

bool has_tls_origin_to_verify(const policy::Client& client) {
  if (client.mode == policy::Mode::offline) return false;
  const auto& mirrors = client.network->mirrors;
  const auto goes_by_tls = [&](const policy::Rule& rule) {
    const auto replaces_it = [&](const policy::Mirror& mirror) {
      return mirror.host.text() == rule.host().to_string();
    };
    return (rule.ports().front().first != 80 || rule.ports().back().last != 80) &&
           std::ranges::none_of(mirrors, replaces_it);
  };
  const auto inspects = [&](const policy::Rule& rule) {
    return (rule.names_requests() || rule.options().inspect) && goes_by_tls(rule);
  };
  return std::ranges::any_of(client.allow.back()->rules(), inspects) ||
         std::ranges::any_of(client.deny.back()->rules(), inspects) ||
         std::ranges::any_of(mirrors, [](const policy::Mirror& mirror) { return mirror.url.tls; }) ||
         std::ranges::any_of(client.credentials, [&](const auto& credential) {
           return std::ranges::any_of(credential->scope, goes_by_tls);
         });
}

}  // namespace

std::vector<std::string_view> certificate_blocks(std::string_view pem) {
  using Lines = std::pair<std::string_view, std::string_view>;
  static constexpr std::array kKinds = {
      Lines{"-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"},
      Lines{"-----BEGIN TRUSTED CERTIFICATE-----", "-----END TRUSTED CERTIFICATE-----"}};
  std::vector<std::string_view> blocks;
  for (auto at = pem.find("-----BEGIN "); at != npos; at = pem.find("-----BEGIN ", at + 1)) {
    const auto rest = pem.substr(at);
    for (const auto& [begin, end] : kKinds) {
      const auto dash = rest.starts_with(begin) ? rest.find('-', begin.size()) : npos;
      if (dash != npos && rest.substr(dash).starts_with(end))
        blocks.push_back(rest.substr(0, dash + end.size()));
    }
  }
  return blocks;
}

// Only the outermost length is checked: parsing a distribution's certificates takes tens of milliseconds.
std::string der_of(std::string_view block) {
  const auto text = block.substr(block.find("E-----") + 6);
  auto der = base64_decode(text.substr(0, text.find('-'))).value_or("");
  const auto* bytes = reinterpret_cast<const unsigned char*>(der.data());
  long length = 0;
  int tag = 0, tag_class = 0;
  const int form = ASN1_get_object(&bytes, &length, &tag, &tag_class, std::ssize(der));
  if (form == V_ASN1_CONSTRUCTED && tag == V_ASN1_SEQUENCE) return der;
  ERR_clear_error();
  return {};
}

std::vector<NamedRoots> NamedRoots::from_environment() {
  std::vector<NamedRoots> named;
  const auto add = [&](const char* name) {
    const char* set = std::getenv(name);
    const std::string_view variable = name, value = set != nullptr ? set : "";
    // This one may be a word, such as "false".
    if (variable == "CONDA_SSL_VERIFY" && value.find('/') == npos) return;
    for (const auto path : split(value, variable == "SSL_CERT_DIR" ? ':' : '\0')) {
      if (!path.empty()) named.push_back({name, std::string(path)});
    }
  };
  std::ranges::for_each(kBundleVariables, add);
  std::ranges::for_each(kOtherVariables, add);
  return named;
}

std::vector<NamedRoots::File> NamedRoots::read() const {
  auto files = read_file_or_folder(path);
  if (files) return std::move(*files);
  diagnostics::warn(fmt::format("{0} adds no CA: {1}\nname a PEM file of CAs in {0}, or unset it", variable,
                                files.error().message));
  return {};
}

SystemRoots SystemRoots::find(Folder folder) {
  const auto named = NamedRoots::from_environment();
  const auto is_set = [&](const char* name) {
    return std::ranges::count(named, name, &NamedRoots::variable) > 0;
  };
  RootCollector found;
  if (!is_set("SSL_CERT_FILE"))
    found.add_first_of({kSystemBundles.begin(), kSystemBundles.end()}, X509_get_default_cert_file());
  const bool has_bundle = is_set("SSL_CERT_FILE") || !found.roots.pem.empty();
  if (!is_set("SSL_CERT_DIR") && (folder == Folder::always || !has_bundle))
    found.add_first_of({kSystemFolders.begin(), kSystemFolders.end()}, X509_get_default_cert_dir());
  for (const auto& source : named) found.add(source, source.read());
  return std::move(found.roots);
}

bool needs_system_roots(const policy::Policy& policy) {
  return policy.tls.trust.empty() && std::ranges::any_of(policy.clients, has_tls_origin_to_verify);
}

}  // namespace weir::proxy
