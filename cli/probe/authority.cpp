#include "cli/probe/authority.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.hpp"
#include "launcher/files/plan.hpp"
#include "launcher/kernel.hpp"
#include "policy/rule_set.hpp"

namespace weir::cli {
namespace {

using launcher::Access;
using launcher::Origin;

constexpr std::size_t kMaxRulesListed = 100;

// Below the home folder.
constexpr std::array kKnownKeys = {".ssh",
                                   ".gnupg",
                                   ".aws/credentials",
                                   ".azure",
                                   ".config/gcloud",
                                   ".config/gh/hosts.yml",
                                   ".kube/config",
                                   ".docker/config.json",
                                   ".cargo/credentials.toml"};
// At the top of a granted folder, or granted themselves.
constexpr std::array kKeyNames = {
    ".env",    ".env.local",       ".env.production", "*.key",      "*key.pem", "*.p12",
    "*.pfx",   "id_rsa",           "id_ecdsa",        "id_ed25519", ".netrc",   ".npmrc",
    ".pypirc", ".git-credentials", "credentials*"};
constexpr std::array kSecretWords = {"token", "secret", "passw", "key", "credential", "auth", "cookie"};

void list_files(const launcher::FilePlan& plan, Authority& authority) {
  authority.read.emplace_back("the system's programs and libraries, and a listed part of /etc");
  for (const auto& [path, mount] : plan.mounts) {
    if (mount.access == Access::write) authority.write.push_back(path);
    if (mount.access == Access::overlay) authority.write.push_back(path + " (staged until weir apply)");
    if (mount.origin == Origin::system || mount.origin == Origin::guard) continue;
    authority.read.push_back(mount.origin == Origin::toolchain ? path + " (for PATH)" : path);
  }
  for (const auto& path : plan.hidden) authority.read.push_back("but not " + path);
  authority.write.emplace_back("a private home, /tmp, /var/tmp and /dev/shm, which are gone at the end");
}

void list_rules(const std::vector<std::shared_ptr<const policy::RuleSet>>& sets, std::string_view prefix,
                Authority& authority) {
  std::size_t count = 0;
  for (const auto& set : sets) {
    for (const auto& rule : set->rules()) {
      if (++count <= kMaxRulesListed) authority.connect.push_back(fmt::format("{}{}", prefix, rule.text()));
    }
  }
  if (count > kMaxRulesListed)
    authority.connect.push_back(fmt::format("{}{} more", prefix, count - kMaxRulesListed));
}

void list_network(const BoxSettings& settings, Authority& authority) {
  const auto& client = settings.policy->default_client();
  if (client.mode == policy::Mode::offline) return;
  if (client.mode != policy::Mode::allowlist) {
    authority.connect.emplace_back(client.mode == policy::Mode::observe ? "any public host, on any port"
                                                                        : "any public host, on 80 and 443");
    authority.warnings.push_back(
        fmt::format("in mode {}, whatever the box can read it can send anywhere", to_string(client.mode)));
  }
  list_rules(client.allow, "", authority);
  if (!authority.connect.empty()) list_rules(client.deny, "but not ", authority);
  for (const auto port : settings.host_ports) {
    authority.warnings.push_back(
        fmt::format("the server on the host's port {} will take the box for a local program", port));
  }
  for (const auto& credential : client.credentials) {
    auto text = credential->name + ", which the box never sees, for";
    for (const auto& rule : credential->scope) text += fmt::format(" \"{}\"", rule.text());
    authority.act_as.push_back(std::move(text));
  }
}

void warn_of_keys(const launcher::FilePlan& plan, Authority& authority) {
  if (plan.shows(plan.home)) {
    authority.warnings.push_back(fmt::format("the box can {} your home folder, {}",
                                             plan.lets_change(plan.home) ? "change" : "read", plan.home));
  }
  std::set<std::string> keys;
  for (const auto* name : kKnownKeys) keys.insert(launcher::join(plan.home, name));
  const auto consider = [&](const std::string& path) {
    const std::string name(launcher::name_of(path));
    const auto fits = [&](const char* pattern) { return ::fnmatch(pattern, name.c_str(), 0) == 0; };
    if (std::any_of(kKeyNames.begin(), kKeyNames.end(), fits)) keys.insert(path);
  };
  for (const auto& [path, mount] : plan.mounts) {
    if (mount.origin != Origin::granted && mount.origin != Origin::working_directory) continue;
    consider(path);
    for (const auto& entry :
         launcher::entries_at(AT_FDCWD, path).value_or(std::vector<launcher::FolderEntry>())) {
      consider(launcher::join(path, entry.name));
    }
  }
  for (const auto& path : keys) {
    if (!plan.shows(path) || !launcher::status_of(path)) continue;
    authority.warnings.push_back(
        fmt::format("the box can read {0}, which may hold a key; to stop that: --hide {0}", path));
  }
}

void warn_of_variables(const policy::EnvSettings& env, Authority& authority) {
  auto names = env.pass;
  for (const auto& variable : env.set) names.push_back(variable.name);
  for (const auto& name : names) {
    const auto lower = ascii_lower(name);
    if (std::none_of(kSecretWords.begin(), kSecretWords.end(),
                     [&](const char* word) { return lower.find(word) != std::string::npos; })) {
      continue;
    }
    authority.act_as.push_back("whoever holds " + name);
    authority.warnings.push_back(
        fmt::format("the variable {0} looks like a secret; to keep it outside: --secret {0}@HOST", name));
  }
}

}  // namespace

Authority authority_of(const BoxSettings& settings) {
  const auto host = launcher::Host::current();
  const auto plan = launcher::plan_files(host, settings.files, settings.policy->named_files);
  Authority authority;
  authority.act_as.push_back(
      fmt::format("{} (uid {}) with no capabilities, on those files", host.user, host.uid));
  list_files(plan, authority);
  list_network(settings, authority);
  warn_of_keys(plan, authority);
  warn_of_variables(settings.env, authority);
  const auto path = host.variable("PATH");
  for (const auto folder : split(path, ':')) {
    if (folder.starts_with('/') && plan.lets_change(std::string(folder))) {
      authority.warnings.push_back(fmt::format("the box can change {}, which is on your PATH", folder));
    }
  }
  return authority;
}

}  // namespace weir::cli
