#include "policy/file/lint.hpp"

#include <fmt/core.h>
#include <libpsl.h>

#include <algorithm>
#include <array>
#include <unordered_set>

#include "base/text.hpp"
#include "policy/decide/target.hpp"
#include "policy/file/content_lint.hpp"
#include "policy/file/package_lint.hpp"
#include "policy/google.hpp"
#include "policy/match/overlap.hpp"
#include "policy/presets/presets.hpp"
#include "policy/tokens/claims.hpp"

namespace weir::policy {
namespace {

struct Effort {
  std::size_t rules;
  std::size_t warnings;
  // Also what is harmless, or may be meant.
  bool thorough;
};
constexpr Effort kQuick{1000, 10, false};
constexpr Effort kFull{SIZE_MAX, 1000, true};

// libpsl cannot tell whether a suffix lies further below a name, as these do below their clouds' domains.
constexpr std::array<std::string_view, 6> kDeepSuffixes = {
    "s3.amazonaws.com",       "blob.core.windows.net",        "cloudapp.azure.com",
    "storage.googleapis.com", "oss-cn-hangzhou.aliyuncs.com", "r2.cloudflarestorage.com",
};

struct OtherProtocol {
  std::uint16_t port;
  std::string_view name;
};
constexpr auto kOtherProtocols = std::to_array<OtherProtocol>({
    {22, "SSH"},
    {25, "SMTP"},
    {389, "LDAP"},
    {465, "SMTP"},
    {587, "SMTP"},
    {636, "LDAP"},
    {993, "IMAP"},
    {1433, "SQL Server"},
    {3306, "MySQL"},
    {5432, "PostgreSQL"},
    {5672, "AMQP"},
    {6379, "Redis"},
    {9418, "git"},
    {27017, "MongoDB"},
});

// The programs that read these variables never put them in an HTTP header.
constexpr std::array<std::string_view, 5> kSecretsOfOtherProtocols = {
    "PGPASSWORD", "MYSQL_PWD", "REDISCLI_AUTH", "SSHPASS", "AWS_SECRET_ACCESS_KEY"};

// Of a port that the rule names by itself, and not as part of a range.
const OtherProtocol* other_protocol_of(const Rule& rule) {
  for (const auto range : rule.ports()) {
    const auto* found = std::ranges::find(kOtherProtocols, range.first, &OtherProtocol::port);
    if (range.first == range.last && found != kOtherProtocols.end()) return found;
  }
  return nullptr;
}

bool is_from_preset(const Rule& rule) {
  return rule.origin().starts_with("preset:");
}

// Such a rule borrows a corner of a host that the policy may well allow for other reasons.
bool is_path_of_fixed_preset(const Rule& rule) {
  const auto origin = rule.origin().substr(0, rule.origin().find(','));
  return is_from_preset(rule) && rule.path() != nullptr &&
         is_fixed_preset(origin.substr(origin.find(':') + 1));
}

bool has_options(const Rule& rule) {
  const auto& options = rule.options();
  return !options.addresses.empty() || !options.records.empty() || options.any_protocol || options.inspect ||
         options.limits.any();
}

bool names_only_metadata(const HostPattern& host) {
  if (host.kind() == HostPattern::Kind::exact && !host.has_glob())
    return is_metadata(*Hostname::parse(host.name()));
  if (host.kind() != HostPattern::Kind::address) return false;
  auto last = host.range().first().bytes();
  for (int bit = host.range().bits(); bit < 128; ++bit) last[bit / 8] |= 0x80 >> bit % 8;
  return is_metadata(host.range().first()) && is_metadata(IpAddress(last));
}

// The public suffix below which a wildcard reaches other people's names, if it does.
std::optional<std::string> shared_suffix(const HostPattern& host) {
  if (host.kind() == HostPattern::Kind::address ||
      (host.kind() == HostPattern::Kind::exact && !host.has_glob())) {
    return std::nullopt;
  }
  auto fixed = host.name();
  if (host.has_glob()) {
    const auto dot = fixed.find('.', fixed.rfind('*'));
    fixed = dot == std::string::npos ? "" : fixed.substr(dot + 1);
  }
  // The second test finds entries such as *.compute.amazonaws.com.
  const auto is_suffix = [](const std::string& name) {
    return psl_is_public_suffix2(psl_builtin(), name.c_str(), PSL_TYPE_ANY | PSL_TYPE_NO_STAR_RULE) != 0;
  };
  if (fixed.empty() || is_suffix(fixed) || is_suffix("x." + fixed)) return fixed;
  for (const auto suffix : kDeepSuffixes) {
    if (suffix == fixed || suffix.ends_with("." + fixed)) return std::string(suffix);
  }
  return std::nullopt;
}

// What else a rule that is legal as a host was probably meant to be. A deny that slips so denies nothing.
std::optional<std::string> likelier_meaning(const Rule& rule) {
  static constexpr std::array<std::string_view, 6> kFileEndings = {".txt", ".list", ".lst",
                                                                   ".csv", ".conf", ".hosts"};
  const auto text = rule.text();
  if (text.starts_with('-')) return R"(as an item of a YAML list, it needs a space after the "-")";
  const auto ends_in = [&](std::string_view ending) { return text.ends_with(ending); };
  const auto host = text.substr(0, text.find('/'));
  const bool has_host_and_path = host != text && (host.find_first_of(".*") != npos || host == "localhost");
  if (!has_host_and_path && text.find_first_of(" :") == npos && std::ranges::any_of(kFileEndings, ends_in))
    return fmt::format("for the file, write list:{}", text);
  if (text.find('.') == npos && std::ranges::count(all_presets(), text, &Preset::name) > 0)
    return fmt::format("for the preset, write preset:{}", text);
  return std::nullopt;
}

class Linter {
 public:
  Linter(const Policy& policy, Effort effort) : policy_(policy), effort_(effort) {}

  std::vector<std::string> run() {
    for (const auto& client : policy_.clients) {
      for (const auto* rule : shared_content_rules_) check_content(client, *rule);
      for (const auto& set : client.allow) {
        for (const auto& rule : some_of(*set)) check_allow(client, rule);
      }
      for (const auto& set : client.deny) {
        for (const auto& rule : some_of(*set)) check_deny(client, rule);
      }
      const auto inherited =
          &client == &policy_.default_client() ? 0 : policy_.default_client().credentials.size();
      for (const auto& credential : std::span(client.credentials).subspan(inherited))
        check_credential(client, *credential);
    }
    if (effort_.thorough && !policy_.names_clients) check_mirrors();
    // Only `serve` has clients, and unlike `run` it makes no CA. It says so itself when it starts.
    if (effort_.thorough && policy_.names_clients && policy_.needs_inspection && !policy_.tls.ca) {
      warnings_.emplace_back(
          "clients: some rules or credentials need TLS to be inspected, so without a CA weir serve will "
          "refuse "
          "their hosts; run \"weir ca init\", and set tls.ca");
    }
    for (auto& warning : package_warnings(policy_)) warnings_.push_back(std::move(warning));
    for (auto& warning : identity_warnings(policy_)) warnings_.push_back(std::move(warning));
    if (unsaid_ > 0) {
      warnings_.push_back(fmt::format("and {} more warnings{}", unsaid_,
                                      effort_.thorough ? "" : "; \"weir check\" lists them"));
    }
    return std::move(warnings_);
  }

 private:
  // Rules that several clients have are checked for the first of them.
  std::span<const Rule> some_of(const RuleSet& set) {
    if (!checked_.insert(&set).second) return {};
    const auto count = std::min(set.rules().size(), effort_.rules);
    effort_.rules -= count;
    return set.rules().first(count);
  }

  // Once for each line, since a preset is many rules.
  void warn(const Rule& rule, std::string_view message) {
    if (is_from_preset(rule) && !warned_presets_.insert(rule.origin()).second) return;
    if (warnings_.size() == effort_.warnings) {
      ++unsaid_;
    } else {
      warnings_.push_back(fmt::format("{}: \"{}\" {}", rule.origin(), rule.text(), message));
    }
  }

  template <class Test>
  static const Rule* find_wider(RuleSets sets, const Rule& rule, const Test& test) {
    const Rule* found = nullptr;
    visit_wider(sets, rule, [&](const Rule& other) {
      if (found == nullptr && &other != &rule && test(other)) found = &other;
    });
    return found;
  }

  static const Rule* find_cover(RuleSets sets, const Rule& rule) {
    return find_wider(sets, rule, [&](const Rule& other) { return covers(other, rule); });
  }

  void check_meaning(const Rule& rule) {
    if (const auto cure = likelier_meaning(rule)) warn(rule, "is read as a host; " + *cure);
  }

  void check_allow(const Client& client, const Rule& rule) {
    check_meaning(rule);
    if (names_only_metadata(rule.host()))
      return warn(rule, fmt::format("can never match: {}", describe(Reason::metadata)));
    // Denying a part of a preset is how one narrows it.
    if (const auto* deny = find_cover(client.deny, rule);
        deny != nullptr && effort_.thorough && !is_from_preset(rule)) {
      return warn(rule, fmt::format("can never match: the deny rule {} covers all of it", deny->label()));
    }
    const auto& range = rule.host().range();
    if (rule.host().kind() == HostPattern::Kind::address && range.first().is_loopback() &&
        !range.is_single()) {
      return warn(rule, "can never match: loopback opens only to an exact address, such as 127.0.0.1");
    }
    const auto* wide = find_wider(client.allow, rule, [&](const Rule& other) {
      const bool is_built_in = is_from_preset(rule) || rule.origin().starts_with("profile:");
      if (!covers(other, rule) || (is_built_in && is_from_preset(other))) return false;
      // An exact address opens what a range does not. Of two equal rules, the later is the spare one.
      if (rule.host().kind() == HostPattern::Kind::address && range.is_single() &&
          range.first().is_loopback() && !other.host().range().is_single())
        return false;
      return !covers(rule, other) ||
             (effort_.thorough && !is_from_preset(rule) && is_earlier(client, other, rule));
    });
    if (rule.options().content) {
      if (&client == &policy_.default_client()) shared_content_rules_.push_back(&rule);
      check_content(client, rule);
    } else if (wide != nullptr && (!has_options(rule) || rule.names_requests()) &&
               !is_path_of_fixed_preset(rule)) {
      warn(rule, fmt::format("{} nothing: allows add up, and {} covers it",
                             rule.names_requests() ? "restricts" : "adds", wide->label()));
    }
    check_protocol(client, rule);
    if (effort_.thorough) check_reach(rule);
    if (effort_.thorough && rule.host().name() == "localhost") check_localhost(client, rule);
  }

  // Once for each entry, since a git rule is several.
  void check_content(const Client& client, const Rule& rule) {
    const auto why =
        void_options_.contains(&rule.options()) ? std::nullopt : why_content_rule_is_void(client, rule);
    if (!why) return;
    void_options_.insert(&rule.options());
    warned_presets_.erase(rule.origin());
    warn(rule, client.name.empty() ? *why : fmt::format("{} (for the client {})", *why, client.name));
  }

  void check_protocol(const Client& client, const Rule& rule) {
    const auto* protocol = other_protocol_of(rule);
    if (protocol == nullptr) return;
    const auto host = Host::parse(rule.host().to_string());
    if (host ? !client.decide({*host, protocol->port}).inspect
             : !rule.names_requests() && !rule.options().inspect)
      return;
    warn(rule,
         fmt::format("cannot carry {}: a credential, a method, a path or \"inspect\" applies to port {}, "
                     "so only HTTP passes there; keep those to the ports that speak HTTP",
                     protocol->name, protocol->port));
  }

  void check_localhost(const Client& client, const Rule& rule) {
    const Destination destination{Host::parse("localhost").value(), rule.ports().front().first};
    const auto is_closed = [&](std::string_view address) {
      return judge(&client, destination, IpAddress::parse(address)).reason == Reason::private_address;
    };
    if (!is_closed("127.0.0.1") || !is_closed("::1")) return;
    warn(rule,
         fmt::format("leads to loopback, which no rule opens; allow 127.0.0.1:{0} too, or for a box give "
                     "--host-port {0}",
                     destination.port));
  }

  static bool is_earlier(const Client& client, const Rule& other, const Rule& rule) {
    const auto own = client.allow.back()->rules();
    return std::less()(&other, &rule) || std::greater()(&other, &own.back());
  }

  void check_reach(const Rule& rule) {
    const auto suffix = shared_suffix(rule.host());
    if (!suffix) return;
    warn(rule,
         suffix->empty()
             ? "reaches names that anyone can register; name the hosts that you need"
             : fmt::format("reaches other people's hosts: {} is a public suffix, under which anyone can "
                           "get a name; name the hosts that you need",
                           *suffix));
  }

  void check_deny(const Client& client, const Rule& rule) {
    check_meaning(rule);
    if (rule.text().find("://") != std::string_view::npos && rule.covers_port(80) != rule.covers_port(443)) {
      const std::uint16_t other = rule.covers_port(80) ? 443 : 80;
      const bool open_mode = client.mode == Mode::public_hosts || client.mode == Mode::observe;
      if ((open_mode || find_wider(client.allow, rule,
                                   [&](const Rule& allow) { return allow.covers_port(other); }) != nullptr) &&
          find_wider(client.deny, rule, [&](const Rule& deny) { return deny.covers_port(other); }) ==
              nullptr) {
        warn(rule, fmt::format(
                       "holds only on its scheme's port, and port {} stays open; write it without the scheme",
                       other));
      }
    }
    if (!rule.names_requests() || rule.text().find(':') != std::string_view::npos) return;
    const auto on_other_ports = [](const Rule& allow) {
      return std::any_of(allow.ports().begin(), allow.ports().end(), [](PortRange range) {
        return range.first != range.last || (range.first != 80 && range.first != 443 && range.first != 22);
      });
    };
    if (const auto* allow = find_wider(client.allow, rule, on_other_ports)) {
      warn(rule, fmt::format("holds only on ports 80 and 443, but {} opens others; give it those ports too",
                             allow->label()));
    }
  }

  bool is_reachable(const Client& client, const Rule& scope) const {
    const auto is_mirror = [&](const Mirror& mirror) { return scope.host().matches(mirror.url.host); };
    const auto meets = [&](const Rule& allow) { return share_a_place(allow, scope); };
    const auto has_one = [&](const auto& set) {
      return std::any_of(set->rules().begin(), set->rules().end(), meets);
    };
    return client.mode != Mode::allowlist || find_wider(client.allow, scope, meets) != nullptr ||
           std::any_of(client.allow.begin(), client.allow.end(), has_one) ||
           std::any_of(policy_.network.mirrors.begin(), policy_.network.mirrors.end(), is_mirror);
  }

  void check_credential(const Client& client, const Credential& credential) {
    if (!credential.header && std::ranges::count(kSecretsOfOtherProtocols, credential.name) > 0) {
      return warn(
          credential.scope.front(),
          fmt::format("will never get {0}: weir swaps a secret only into HTTP requests, and this one is "
                      "not sent in any; to hand the box the secret itself, list {0} under env.pass instead",
                      credential.name));
    }
    // A top-level credential may be meant for hosts that only some client may reach.
    const bool shared = policy_.names_clients && &client == &policy_.default_client();
    for (const auto& scope : credential.scope) {
      if (scope.text() == kOlderGoogleTokenRule) continue;  // few need it
      if (const auto* deny = find_cover(client.deny, scope)) {
        warn(scope,
             fmt::format("will never get {}: the deny rule {} covers it", credential.name, deny->label()));
      } else if (const auto* protocol = scope.ports().size() == 1 ? other_protocol_of(scope) : nullptr) {
        warn(scope,
             fmt::format("will never get {}: weir swaps a secret only into HTTP requests, and that is {}'s "
                         "port; to hand the box the secret itself, list it under env.pass instead",
                         credential.name, protocol->name));
      } else if (!shared && !is_reachable(client, scope)) {
        warn(scope,
             fmt::format("may get {}, but no rule allows it; a credential grants no access, so allow it too",
                         credential.name));
      } else if (effort_.thorough || scope.host().kind() == HostPattern::Kind::any_name) {
        check_reach(scope);
      }
    }
  }

  void check_mirrors() {
    const auto& client = policy_.default_client();
    for (const auto& mirror : policy_.network.mirrors) {
      if (!client.decide({mirror.host, 443}).allows() && !client.decide({mirror.host, 80}).allows()) {
        warnings_.push_back(
            fmt::format("mirrors: no rule allows {}, so its mirror is never used", mirror.host.text()));
      }
      const Destination destination{mirror.host, 443};
      if (const auto verdict = judge(&client, destination, std::nullopt);
          verdict.reason == Reason::private_address) {
        warnings_.push_back(fmt::format("mirrors: the mirror of {} is at a private address; to open it: {}",
                                        mirror.host.text(), explain(verdict, destination).hint));
      }
    }
  }

  const Policy& policy_;
  Effort effort_;
  std::set<const RuleSet*> checked_;
  std::vector<std::string> warnings_;
  std::unordered_set<std::string_view> warned_presets_;
  std::vector<const Rule*> shared_content_rules_;
  std::unordered_set<const RuleOptions*> void_options_;
  std::size_t unsaid_ = 0;
};

}  // namespace

std::vector<std::string> quick_warnings(const Policy& policy) {
  return Linter(policy, kQuick).run();
}

std::vector<std::string> all_warnings(const Policy& policy) {
  return Linter(policy, kFull).run();
}

}  // namespace weir::policy
