#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>
#include <utility>

#include "base/phrases.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "policy/decide/budget.hpp"
#include "policy/decide/target.hpp"
#include "policy/file/loading.hpp"

namespace weir::policy {
namespace {

using yaml::Node;
using Reader = std::function<void(const Node&)>;

constexpr double kMinCpus = 0.01;
constexpr double kMaxCpus = 65536;
// A smaller amount of memory or disk, or a smaller log, is a number whose unit was forgotten.
constexpr std::uint64_t kMinStorage = 1024;
constexpr std::uint64_t kMinBareStorage = 1'000'000;

Reader size_into(std::optional<std::uint64_t>& target, std::uint64_t least = 0) {
  return [&target, least](const Node& node) {
    target = node.value_of(parse_size(node.plain_string()));
    if (*target < least) {
      node.fail(
          fmt::format("\"{}\" must be at least {}; give a unit, as in 512MiB", node.key, format_size(least)));
    }
  };
}

Reader storage_into(std::optional<std::uint64_t>& target) {
  return [&target](const Node& node) {
    size_into(target, kMinStorage)(node);
    if (*target < kMinBareStorage && parse_decimal(node.plain_string()))
      node.fail(fmt::format("\"{0}\" needs a unit: write {1}MiB, or {1}B", node.key, *target));
  };
}

Reader count_into(std::optional<std::uint64_t>& target, std::uint64_t least = 0,
                  std::uint64_t most = UINT64_MAX) {
  return [&target, least, most](const Node& node) {
    target = node.value_of(parse_count(node.plain_string()));
    if (*target < least) node.fail(fmt::format("\"{}\" must be at least {}", node.key, least));
    if (*target > most) node.fail(fmt::format("\"{}\" may be at most {}", node.key, most));
  };
}

Reader duration_into(std::optional<Duration>& target) {
  return [&target](const Node& node) { target = read_duration(node); };
}

Reader paths_into(const Loading& loading, std::vector<std::string>& target, bool takes_globs = false) {
  return [&loading, &target, takes_globs](const Node& list) {
    for (const auto& item : list.items()) {
      target.push_back(expand_home(item, item.string()));
      if (loading.inputs.is_complete || (takes_globs && target.back().find('$') == npos)) continue;
      if (const auto plain = check_plain_path(target.back()); !plain) item.fail(plain.error().message);
    }
  };
}

double read_cpus(const Node& node) {
  const auto plain = node.plain_string();
  const std::string_view text = plain;
  double cpus = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), cpus, std::chars_format::fixed);
  const std::string_view unit(parsed.ptr, text.end());
  if (unit == "m") cpus /= 1000;  // as in Kubernetes
  if ((!unit.empty() && unit != "m") || !(cpus >= kMinCpus && cpus <= kMaxCpus)) {
    node.fail(fmt::format("\"{}\" is not a number of CPUs from {} to {}; write it like 2 or 0.5",
                          excerpt(text), kMinCpus, kMaxCpus));
  }
  return cpus;
}

void read_tls(Loading& loading, const Node& section) {
  auto& tls = loading.policy.tls;
  const auto read_ca = [&](const Node& map) {
    TlsSettings::Ca ca;
    map.read({{"cert", [&](const Node& node) { ca.cert = loading.name_file(node, node.string(), false); }},
              {"key", [&](const Node& node) { ca.key = loading.name_file(node, node.string(), true); }}});
    if (ca.cert.empty() || ca.key.empty())
      map.fail(R"("ca" needs both "cert" and "key"; "weir ca init" makes them)");
    tls.ca = std::move(ca);
  };
  const auto read_trust = [&](const Node& list) {
    for (const auto& item : short_list(list))
      tls.trust.push_back(loading.name_file(item, item.string(), false));
  };
  section.read({{"trust", read_trust}, {"ca", read_ca}});
}

void read_files(Loading& loading, const Node& section) {
  auto& files = loading.policy.files;
  auto lower_writes = std::exchange(files.write, {});
  section.read(joined({{"read", paths_into(loading, files.read)},
                       {"write", paths_into(loading, files.write)},
                       {"overlay", paths_into(loading, files.overlay)},
                       {"hide", paths_into(loading, files.hide, true)}},
                      home_fields(files)));
  // An overlay takes the place of a lower layer's leave to write there.
  const auto normal = [](const std::string& path) {
    return std::filesystem::path(path + "/").lexically_normal();
  };
  for (const auto& staged : files.overlay)
    std::erase_if(lower_writes, [&](const std::string& path) { return normal(path) == normal(staged); });
  files.write.insert(files.write.begin(), lower_writes.begin(), lower_writes.end());
}

void read_env(EnvSettings& env, const Node& section) {
  const auto read_pass = [&](const Node& list) {
    for (const auto& item : list.items()) {
      env.pass.push_back(read_variable_name(item, item.string()));
      std::erase_if(env.set, [&](const Variable& lower) { return lower.name == env.pass.back(); });
    }
  };
  const auto read_set = [&](const Node& map) {
    for (const auto& entry : map.entries()) {
      std::erase_if(env.set, [&](const Variable& lower) { return lower.name == entry.key; });
      env.set.push_back(
          {read_variable_name(entry, entry.key), entry.kind == Node::Kind::null ? "" : entry.string()});
    }
  };
  section.read({{"pass", read_pass}, {"set", read_set}});
}

void read_audit(Loading& loading, const Node& section) {
  auto& audit = loading.policy.audit;
  section.read({
      {"query", [&](const Node& node) { audit.query = node.boolean(); }},
      {"rotate", size_into(audit.rotate, kMinStorage)},
      {"keep", count_into(audit.keep, 1)},
      {"signing_key",
       [&](const Node& node) { audit.signing_key = loading.name_file(node, node.string(), true); }},
  });
}

PolicyTest read_test(const Node& entry) {
  static constexpr std::array<std::string_view, 3> kDecisions = {"allow", "deny", "would-deny"};
  PolicyTest test{entry.origin()};
  entry.read({
      {"target", [&](const Node& node) { test.target = node.plain_string(); }},
      {"expect",
       [&](const Node& node) { test.expect = *parse_decision(kDecisions[node.choice(kDecisions)]); }},
      {"reason", [&](const Node& node) { test.reason = static_cast<Reason>(node.choice(reason_codes())); }},
      {"client", [&](const Node& node) { test.client = node.string(); }},
      {"address", [&](const Node& node) { test.address = node.value_of(parse_address(node.string())); }},
      {"action",
       [&](const Node& list) {
         for (const auto& item : list.items())
           test.actions.push_back(item.value_of(Action::parse(item.plain_string())));
       }},
      {"arguments",
       [&](const Node& map) {
         if (test.actions.size() != 1)
           map.fail(R"("arguments" belong to an action, so this test needs one "action")");
         for (const auto& item : map.entries())
           test.actions.front().arguments.push_back({item.key, item.string()});
       }},
  });
  if (entry.find("target") == nullptr || entry.find("expect") == nullptr) {
    entry.fail("a test needs both keys, as in {target: example.com, expect: allow}");
  }
  return test;
}

}  // namespace

Result<> check_plain_path(const std::string& path) {
  if (::access(path.c_str(), F_OK) == 0) return {};
  if (path.find('$') != std::string::npos)
    return Error{
        fmt::format("weir does not expand the variable in \"{}\"; write the path out, or begin it with ~/",
                    excerpt(path))};
  if (path.find_first_of("*?") != std::string::npos)
    return Error{fmt::format("weir does not expand the pattern \"{}\"; name each file, or their folder",
                             excerpt(path))};
  return {};
}

std::vector<yaml::Field> traffic_limit_fields(TrafficLimits& limits) {
  return {
      {"upload", size_into(limits.upload)},
      {"download", size_into(limits.download)},
      {"requests", count_into(limits.requests)},
      {"connections", count_into(limits.connections)},
      {"dns_names", count_into(limits.dns_names, 0, Budget::kMaxNames)},
      {"window", duration_into(limits.window)},
  };
}

std::vector<yaml::Field> limit_fields(ResourceLimits& resources, TrafficLimits& traffic) {
  std::vector<yaml::Field> fields = {
      {"cpus", [&](const Node& node) { resources.cpus = read_cpus(node); }},
      {"cpu_time", duration_into(resources.cpu_time)},
      {"wall_time", duration_into(resources.wall_time)},
      {"memory", storage_into(resources.memory)},
      {"processes", count_into(resources.processes, 1)},
      {"open_files", count_into(resources.open_files, 1)},
      {"disk", storage_into(resources.disk)},
      {"home", storage_into(resources.home)},
      {"output", size_into(resources.output)},
  };
  for (auto& field : traffic_limit_fields(traffic)) fields.push_back(std::move(field));
  return fields;
}

std::vector<yaml::Field> section_fields(Loading& loading) {
  auto& policy = loading.policy;
  return {
      {"tls", [&](const Node& node) { read_tls(loading, node); }},
      {"files", [&](const Node& node) { read_files(loading, node); }},
      {"env", [&](const Node& node) { read_env(policy.env, node); }},
      {"sandbox", [&](const Node& node) { read_sandbox(policy.sandbox, node); }},
      {"packages", [&](const Node& node) { read_packages(loading, node); }},
      {"canaries", [&](const Node& node) { policy.canaries = node.boolean(); }},
      {"audit", [&](const Node& node) { read_audit(loading, node); }},
      {"alerts",
       [&](const Node& node) {
         node.read(
             {{"command", [&](const Node& words) { policy.alerts.command = loading.read_command(words); }},
              {"denials", [&](const Node& flag) { policy.alerts.denials = flag.boolean(); }}});
         if (policy.alerts.denials && policy.alerts.command.empty())
           node.fail("alerts.denials needs alerts.command, the program that gets them");
       }},
      {"tests",
       [&](const Node& list) {
         for (const auto& item : list.items()) policy.tests.push_back(read_test(item));
       }},
  };
}

}  // namespace weir::policy
