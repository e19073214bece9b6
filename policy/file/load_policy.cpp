#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "base/phrases.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "policy/content/mcp_rule.hpp"
#include "policy/file/layers.hpp"
#include "policy/file/lint.hpp"
#include "policy/file/live_rules.hpp"
#include "policy/file/loading.hpp"
#include "policy/match/rule_set.hpp"
#include "policy/packages/package_rules.hpp"

namespace weir::policy {
namespace {

using yaml::Node;

// One level of the policy, the top or a client, before its rules are indexed.
struct PolicyLevel {
  Client client;
  std::vector<Rule> allow, deny, quiet;

  std::vector<yaml::Field> rule_fields(Loading& loading) {
    const auto rules_into = [&loading](std::vector<Rule>& rules, auto& sets, Rule::Effect effect) {
      return [&loading, &rules, &sets, effect](const Node& list) {
        for (const auto& entry : list.items()) read_rule_entry(loading, entry, effect, rules, sets);
      };
    };
    return {{"mode", [this](const Node& node) { client.mode = read_mode(node); }},
            {"allow", rules_into(allow, client.allow, Rule::Effect::allow)},
            {"deny", rules_into(deny, client.deny, Rule::Effect::deny)},
            {"quiet", rules_into(quiet, client.quiet, Rule::Effect::deny)}};
  }

  Client finish() {
    client.allow.push_back(std::make_shared<const RuleSet>(std::move(allow)));
    client.deny.push_back(std::make_shared<const RuleSet>(std::move(deny)));
    if (!quiet.empty()) client.quiet.push_back(std::make_shared<const RuleSet>(std::move(quiet)));
    return std::move(client);
  }
};

void read_top_level(Loading& loading, const Node& root, PolicyLevel& top) {
  auto& policy = loading.policy;
  auto network = joined(top.rule_fields(loading), network_fields(policy.network));
  network.push_back({"ask", [&](const Node& node) { read_ask(loading, node); }});
  for (const auto& field : network) {
    if (const auto* stray = root.find(field.key)) {
      stray->fail(
          fmt::format(R"(unknown key "{}" at the top level; indent it under "network:")", stray->key));
    }
  }
  const auto read_version = [](const Node& node) {
    if (node.string() != "1")
      node.fail(fmt::format("this weir reads version 1 of the format, not \"{}\"", excerpt(node.text)));
  };
  root.read(joined(
      {
          {"version", read_version},
          {"profile", [](const Node&) {}},  // read_layers() has followed it
          {"when", [](const Node&) {}},     // and this
          {"agent", [&](const Node& node) { read_agent(node, policy.agent); }},
          {"network", [&](const Node& node) { node.read(network); }},
          {"credentials", [&](const Node& node) { read_credentials(loading, node, top.client); }},
          {"limits", [&](const Node& node) { node.read(limit_fields(policy.limits, top.client.limits)); }},
          {"tokens", [&](const Node& node) { policy.tokens = read_tokens(loading, node); }},
          {"mcp", [&](const Node& node) { add_stdio_mcp_rule(loading, node); }},
          // Clients build on the flags too, so they are read last.
          {"clients", [&](const Node&) { policy.names_clients = true; }},
      },
      section_fields(loading)));
}

void read_limit_flag(Policy& policy, std::string_view text, TrafficLimits& traffic) {
  auto map = Node::flag("--limit", {});
  const auto equals = text.find('=');
  if (equals == std::string_view::npos)
    map.fail(fmt::format("write KEY=VALUE, such as memory=2GiB, not \"{}\"", excerpt(text)));
  auto entry = Node::flag("--limit", text.substr(equals + 1));
  entry.key = trim(text.substr(0, equals));
  std::replace(entry.key.begin(), entry.key.end(), '-', '_');
  map.kind = Node::Kind::map;
  map.key.clear();
  map.children.push_back(std::move(entry));
  map.read(limit_fields(policy.limits, traffic));
}

void read_flags(Loading& loading, const PolicySources& sources, PolicyLevel& top) {
  const auto each = [&](std::string_view flag, const std::vector<std::string>& values, const auto& read) {
    for (const auto& value : values) {
      loading.add_to_hash(fmt::format("{} {}", flag, value));
      read(Node::flag(flag, value));
    }
  };
  each("--allow", sources.allow,
       [&](const Node& node) { read_rule_entry(loading, node, Rule::Effect::allow, top.allow); });
  each("--deny", sources.deny,
       [&](const Node& node) { read_rule_entry(loading, node, Rule::Effect::deny, top.deny); });
  each("--ssh-agent", sources.ssh_agent,
       [&](const Node& node) { read_ssh_host(loading.policy.sandbox, node); });
  allow_ssh_hosts(loading, top.allow);
  each("--secret", sources.secrets,
       [&](const Node& node) { read_secret_flag(loading, node.text, top.client); });
  each("--limit", sources.limits,
       [&](const Node& node) { read_limit_flag(loading.policy, node.text, top.client.limits); });
  finish_stdio_mcp_rule(loading, sources.mcp);
  apply_ask_flag(loading, sources.ask);
  read_package_flags(loading, sources.packages);
  if (sources.mode)
    each("--mode", {*sources.mode}, [&](const Node& node) { top.client.mode = read_mode(node); });
}

// A client may tighten a top-level limit, and never loosen it.
void tighten(TrafficLimits& limits, const TrafficLimits& own) {
  for (const auto limit : {&TrafficLimits::upload, &TrafficLimits::download, &TrafficLimits::requests,
                           &TrafficLimits::connections, &TrafficLimits::dns_names}) {
    if (own.*limit) limits.*limit = std::min(*(own.*limit), (limits.*limit).value_or(UINT64_MAX));
  }
  if (own.window) limits.window = own.window;
}

// A client's entry in each layer that has one.
using ClientEntries = std::vector<std::pair<const Layer*, const Node*>>;

Client read_client(Loading& loading, const ClientEntries& entries, std::string& origin_of_sources) {
  const auto& first = *entries.front().second;
  if (first.key.empty() || printable(first.key) != first.key)
    first.fail("a client's name must be printable text");
  PolicyLevel level{loading.policy.default_client()};
  auto& client = level.client;
  loading.client_name = client.name = first.key;
  client.origin = first.origin();
  const auto inherited = std::ssize(client.credentials);
  const auto read_sources = [&](const Node& node) {
    std::ranges::copy(read_ranges(node), std::back_inserter(client.sources));
    origin_of_sources = node.origin();
  };
  TrafficLimits limits;
  for (const auto& [layer, entry] : entries) {
    layer->enter(loading);
    loading.lower_credentials.assign(client.credentials.begin() + inherited, client.credentials.end());
    entry->read({
        {"sources", read_sources},
        {"claims", [&](const Node& node) { read_claims(node, client); }},
        {"token_limits", [&](const Node& node) { read_token_limits(node, client); }},
        {"network", [&](const Node& node) { node.read(level.rule_fields(loading)); }},
        {"credentials", [&](const Node& node) { read_credentials(loading, node, client); }},
        {"limits", [&](const Node& node) { node.read(traffic_limit_fields(limits)); }},
    });
  }
  tighten(client.limits, limits);
  return level.finish();
}

void read_clients(Loading& loading, const std::vector<Layer>& layers) {
  std::vector<ClientEntries> clients;
  std::map<std::string_view, std::size_t> places;
  for (const auto& layer : layers) {
    const auto* section = layer.root.find("clients");
    if (section == nullptr) continue;
    for (const auto& entry : section->entries()) {
      const auto [place, is_new] = places.try_emplace(entry.key, clients.size());
      if (is_new) clients.emplace_back();
      clients[place->second].emplace_back(&layer, &entry);
    }
    if (clients.size() > kMaxClients)
      section->fail(fmt::format("there are more than {} clients", kMaxClients));
  }
  std::vector<std::string> origins(1);
  for (const auto& entries : clients)
    loading.policy.clients.push_back(read_client(loading, entries, origins.emplace_back()));
  index_sources(loading.policy, origins);
}

bool needs_inspection(const Client& client) {
  const auto any_in = [&](const RuleSet& set) {
    return std::any_of(set.rules().begin(), set.rules().end(), needs_tls_inspected);
  };
  return any_in(*client.allow.back()) || any_in(*client.deny.back()) || !client.credentials.empty() ||
         !client.network->mirrors.empty() || (client.packages && client.packages->inspects_any());
}

void adapt_for_probe(Policy& policy, const PolicyInputs::Probe& probe) {
  policy.credentials = {std::make_shared<const Credential>(
      Credential{.name = probe.credential, .from = {.name = probe.credential}})};
  policy.alerts = {};
  policy.mcp = nullptr;
  policy.mcp_pins.clear();
  policy.network.ask = {};
  policy.network.resolvers = {Endpoint::parse(probe.resolver).value()};
  for (auto& client : policy.clients) {
    client.credentials = policy.credentials;
    client.network = std::make_shared<const NetworkSettings>(policy.network);
  }
}

void load_into(Policy& policy, const PolicySources& sources, PolicyInputs& inputs) {
  Loading loading{policy, inputs};
  const auto layers = read_layers(loading, sources);
  PolicyLevel top;
  for (const auto& layer : layers) {
    layer.enter(loading);
    loading.lower_credentials = policy.credentials;
    read_top_level(loading, layer.root, top);
  }
  // The flags count as a part of the topmost file.
  if (std::exchange(loading.is_in_profile, false)) loading.lower_credentials = policy.credentials;
  read_flags(loading, sources, top);
  top.client.network = std::make_shared<const NetworkSettings>(policy.network);
  policy.clients.push_back(top.finish());

  read_clients(loading, layers);
  for (auto& client : policy.clients) {
    // `--mode offline` must stop every client.
    if (sources.mode) client.mode = policy.default_client().mode;
  }
  for (const auto& layer : layers) {
    if (const auto* tokens = layer.root.find("tokens"); tokens != nullptr && !policy.names_clients)
      tokens->fail(R"(a token names a client, so "tokens" needs "clients")");
  }
  finish_packages(loading);
  policy.needs_inspection = std::any_of(policy.clients.begin(), policy.clients.end(), needs_inspection);
  policy.hash = to_hex(sha256(loading.digests));
  if (!inputs.leaves_out_listed_names) {
    refuse_contradictions(policy);
    policy.warnings = quick_warnings(policy);
  }
  if (inputs.probe) adapt_for_probe(policy, *inputs.probe);
  inputs.is_complete = true;
}

}  // namespace

Result<std::shared_ptr<const Policy>> load_policy(const PolicySources& sources) {
  PolicyInputs inputs;
  return load_policy(sources, inputs);
}

Result<std::shared_ptr<const Policy>> load_policy(const PolicySources& sources, PolicyInputs& inputs) {
  auto policy = std::make_shared<Policy>();
  try {
    load_into(*policy, sources, inputs);
  } catch (const Failure& failure) {
    return Error{failure.what()};
  }
  return std::shared_ptr<const Policy>(std::move(policy));
}

namespace {

void add_revoked(const yaml::Node& root, std::vector<std::string>& ids) {
  const auto* tokens = root.find("tokens");
  if (const auto* revoked = tokens != nullptr ? tokens->find("revoked") : nullptr)
    std::ranges::copy(revoked->strings(), std::back_inserter(ids));
}

// From "tokens:" at the start of a line up to the next line that begins another key.
std::string tokens_section_of(std::string_view text) {
  std::string section;
  for (bool inside = false; !text.empty();) {
    const auto line = take_line(text);
    if (line.find_first_of(" \t\r#]}") != 0 && !line.empty()) inside = line.starts_with("tokens:");
    if (inside) section.append(line) += '\n';
  }
  return section;
}

void add_revoked_of_broken_file(const std::string& name, PolicyInputs& inputs,
                                std::vector<std::string>& ids) try {
  const auto text = decode_verbatim(inputs.files.read(name, yaml::kMaxBytes).value(), name).value();
  add_revoked(yaml::parse(tokens_section_of(text), name), ids);
} catch (const Failure&) {
  return;  // load_policy says what is wrong
}

}  // namespace

std::vector<std::string> revoked_tokens_in(const PolicySources& sources, PolicyInputs& inputs) {
  std::vector<std::string> ids;
  try {
    Policy unused;
    Loading loading{unused, inputs};
    for (const auto& layer : read_layers(loading, sources)) add_revoked(layer.root, ids);
  } catch (const Failure&) {
    for (const auto& name : sources.files()) add_revoked_of_broken_file(name, inputs, ids);
  }
  return ids;
}

}  // namespace weir::policy
