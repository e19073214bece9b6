#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "policy/agent_settings.hpp"
#include "policy/decide/verdict.hpp"
#include "policy/settings.hpp"

namespace weir::policy {

class RuleSet;
struct McpRule;
struct PackageRules;

// All that the policy says of one client: the top-level rules, and its own on top of them.
struct Client {
  // Empty for the default client.
  std::string name;
  Mode mode = Mode::allowlist;
  std::vector<std::shared_ptr<const RuleSet>> allow, deny, quiet;
  // A top-level credential is the same object in every client.
  std::vector<std::shared_ptr<const Credential>> credentials;
  TrafficLimits limits;
  std::shared_ptr<const NetworkSettings> network;
  std::shared_ptr<const PackageRules> packages;  // null if it knows of no registry
  // Where it may connect from. If there are none, a token or certificate alone identifies it.
  std::vector<AddressRange> sources;
  // What an OpenID Connect token must say to be this client's. If there are none, no such token is.
  std::vector<ClaimPattern> claims;
  TrafficLimits token_limits;  // for each of its tokens
  std::string origin;

  // The one decision. What it allows must still pass AddressCheck.
  Verdict decide(const Destination& destination) const;

  // Whether a name may be looked up. `type` is the question's: 1 for A, 28 for AAAA.
  Verdict decide_name(const Hostname& host, std::uint16_t type) const;

  // Whether `network.quiet` covers it, so that a denial is recorded and not told.
  bool is_quiet(const Destination& destination) const;
  bool is_quiet(const Hostname& host) const;

  // The verdict on a URL to which a `follow_redirects` host has just pointed. A denial for want of a
  // rule becomes an inspected `redirect-grant`, which reaches public addresses only; all else stands.
  Verdict with_redirect_grant(Verdict verdict) const;
};

// Immutable once loaded, and so safe to share between threads.
struct Policy {
  NetworkSettings network;
  TlsSettings tls;
  FileSettings files;
  EnvSettings env;
  AgentSettings agent;
  SandboxSettings sandbox;
  ResourceLimits limits;
  AuditSettings audit;
  AlertSettings alerts;
  std::optional<TokenSettings> tokens;
  std::vector<PolicyTest> tests;
  // With it, the box's command is an MCP server on standard input and output.
  std::shared_ptr<const McpRule> mcp;
  std::set<std::string> mcp_pins;  // those of every rule

  // The top-level rules come first, then each of `clients`.
  std::vector<Client> clients;
  struct SourceRange {
    AddressRange range;
    std::size_t client = 0;  // its place in `clients`
  };
  // Every client's `sources`: sorted, and without overlaps.
  std::vector<SourceRange> sources;
  // Those of every client.
  std::vector<std::shared_ptr<const Credential>> credentials;
  // A box gets made-up credentials, which raise an alert when they are opened or sent.
  bool canaries = false;
  // With the `clients` key, `serve` refuses whoever is not one of them.
  bool names_clients = false;
  // Some rule, credential or mirror needs TLS to be ended at the gate.
  bool needs_inspection = false;

  // SHA-256, in hex, over the files, the flags and what the presets stood for. It leaves out the
  // password of a parent proxy.
  std::string hash;
  std::vector<PresetUse> presets;
  std::vector<NamedFile> named_files;
  // The profiles and files that it is made of, lowest first.
  struct LayerUse {
    std::string name;  // as messages give it
    std::string path;  // among `named_files`; empty for a pipe or a built-in profile
  };
  std::vector<LayerUse> layers;
  // Each starts with the file and line, or the flag.
  std::vector<std::string> warnings;

  const Client& default_client() const { return clients.front(); }
  const Client* find_client(std::string_view name) const;
  // The one client whose `sources` hold this address, or null.
  const Client* client_at(const IpAddress& source) const;
  bool is_revoked(std::string_view token_id) const;
};

// `by_default` asks unless the policy has `network.ask`.
enum class AskFlag : std::uint8_t { none, on, off, by_default };

// What a policy is made from. From the lowest layer up: the profiles, `file`, `layers` and the flags.
struct PolicySources {
  struct Layer {
    std::string file;
    std::optional<std::string> text;
    bool may_be_missing = false;
  };

  struct Packages {
    std::optional<std::string> min_age;
    std::vector<std::string> except, deny;
  };

  std::optional<std::string> file;
  // Stands for the file's content, so that it is not read.
  std::optional<std::string> text;
  std::vector<Layer> layers;
  std::vector<std::string> profiles;
  std::vector<std::string> allow, deny;
  std::optional<std::string> mode;
  std::vector<std::string> ssh_agent;  // HOST[:PORT]
  std::vector<std::string> secrets;    // NAME@HOST[,HOST]
  std::vector<std::string> limits;     // KEY=VALUE
  struct Mcp {
    std::vector<std::string> tools, resources, prompts, methods;
    std::optional<std::string> pin;
  } mcp;
  AskFlag ask = AskFlag::none;
  bool hold_login = false;

  Packages packages;

  // Puts a file on top of those that it has.
  void add_file(std::string name);
  // Those that are read, lowest first.
  std::vector<std::string> files() const;
};

// An error names the file, the line and the cure.
Result<std::shared_ptr<const Policy>> load_policy(const PolicySources& sources);

// Refuses a missing path that a shell would expand. Taken as it stands, it would hide nothing.
Result<> check_plain_path(const std::string& path);

}  // namespace weir::policy
