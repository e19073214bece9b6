// Files of the host that weir reads for a box: resolv.conf, bundles of CAs and the settings of package tools.
#include <algorithm>

#include "base/text.hpp"
#include "dns/upstream/search_list.hpp"
#include "policy/presets/own_registry.hpp"
#include "proxy/tls/root_index.hpp"
#include "proxy/tls/system_roots.hpp"
#include "tests/fuzz/target.hpp"

namespace weir::fuzz {
namespace {

bool search_list(std::string_view input) {
  const auto name = policy::Hostname::parse("a").value();
  const auto names = dns::SearchList::parse(input).candidates(name);
  require(names.back() == name && names.size() <= dns::kMaxSearchDomains + 1, "the search is bounded");
  require(std::all_of(names.begin(), names.end() - 1,
                      [](const auto& one) { return one.text().starts_with("a."); }),
          "a domain is only ever appended");
  return names.size() > 1;
}

bool pem_bundle(std::string_view input) {
  bool is_whole = false;
  for (const auto block : proxy::certificate_blocks(input)) {
    require(std::ranges::count(block, '-') == 20 && block.ends_with(" CERTIFICATE-----"),
            "a certificate's block holds no other");
    is_whole |= !proxy::der_of(block).empty();
  }
  const proxy::RootIndex index(input);
  return is_whole;
}

bool own_registry(std::string_view input) {
  const auto url = policy::own_registry_in(input, "index", {.rules = {"GET pypi.org:443"}});
  require(!url || url->host.to_string() != "pypi.org", "the public registry is nobody's own");
  return url.has_value();
}

}  // namespace

std::vector<Target> host_file_targets() {
  return {{"search_list",
           search_list,
           "dns/upstream/search_list",
           {"search corp.test\teu.corp.test. # ours\noptions edns0 ndots:5\n", "domain corp.test"}},
          {"own_registry",
           own_registry,
           "policy/presets/own_registry",
           {"# index\nindex-url = https://pypi.org/ \"https://u:p@a.test:8443/simple\"\n"}},
          {"pem_bundle",
           pem_bundle,
           "proxy/tls/system_roots",
           {"-----BEGIN CERTIFICATE-----\nMBIwEKADAgECAgEBMAAwADAAMAA=\n-----END CERTIFICATE-----\n",
            "-----BEGIN PRIVATE KEY-----\nMAMCAQA=\n-----END PRIVATE KEY-----\n"
            "-----BEGIN CERTIFICATE-----\nMAMCAQE=\n-----END CERTIFICATE-----\n",
            "-----BEGIN TRUSTED CERTIFICATE-----\r\nMAMCAQE=\r\n-----END TRUSTED CERTIFICATE-----"}}};
}

}  // namespace weir::fuzz
