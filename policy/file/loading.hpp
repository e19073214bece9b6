#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "policy/file/inputs.hpp"
#include "policy/file/yaml.hpp"
#include "policy/policy.hpp"

// What the readers of a policy's sections share. They throw a Failure, which load_policy catches.
namespace weir::policy {

constexpr std::size_t kMaxRules = 2'000'000;
constexpr std::size_t kMaxListBytes = 64 << 20;
constexpr std::size_t kMaxClients = 10'000;
constexpr std::size_t kMaxCredentials = 256;
// Of `treat_as_public`, `resolvers`, `mirrors`, a rule's `addresses` and a credential's `for`, which
// are searched from end to end.
constexpr std::size_t kMaxShortList = 1024;

// A list as every client that names it has it.
struct SharedList {
  // Its bare names but for the first, which are nearly all of a long list.
  std::shared_ptr<const RuleSet> names;
  std::vector<Rule> others;
  std::string digests;
};

struct Loading {
  Policy& policy;
  PolicyInputs& inputs;
  // Where the layer that is being read lies, ending in "/". Empty for the working directory.
  std::string folder;
  bool is_in_profile = false;
  // Those of the layers beneath it, which one of the same name replaces.
  std::vector<std::shared_ptr<const Credential>> lower_credentials;
  // All that the policy's hash covers.
  std::string digests;
  std::size_t rule_count = 0;
  // The client that is being read, and how often each of its rules with limits has been seen.
  std::string client_name;
  std::map<std::string, int> limited_rules;
  // By the entry that names them.
  std::map<std::string, SharedList> shared_lists;
  std::shared_ptr<PackageRules> packages;  // null unless some key or flag asks for them
  std::vector<std::pair<Ecosystem, Rule>> registry_rules;

  void add_to_hash(std::string_view bytes);
  // The absolute path of a file that `where` names, which is noted in the policy.
  std::string name_file(const yaml::Node& where, std::string_view path, bool secret);
  // A program and its arguments. A program that is given by path is one of the policy's files.
  std::vector<std::string> read_command(const yaml::Node& node);
};

inline std::vector<yaml::Field> joined(std::vector<yaml::Field> fields,
                                       const std::vector<yaml::Field>& more) {
  fields.insert(fields.end(), more.begin(), more.end());
  return fields;
}

std::string sha256(std::string_view bytes);
std::string expand_home(const yaml::Node& where, std::string_view path);
std::span<const yaml::Node> short_list(const yaml::Node& node);
Url read_endpoint(const yaml::Node& node);
Duration read_duration(const yaml::Node& node);
std::string read_variable_name(const yaml::Node& where, std::string_view name);

// Appends the rules of one entry of `allow`, `deny` or `for`: a rule, a preset, a list or the long form.
void read_rule_entry(Loading& loading, const yaml::Node& entry, Rule::Effect effect,
                     std::vector<Rule>& rules);
// The same for a level of the policy. The bare names of a client's list go to `shared`, and are held once
// however many clients name that list.
void read_rule_entry(Loading& loading, const yaml::Node& entry, Rule::Effect effect, std::vector<Rule>& rules,
                     std::vector<std::shared_ptr<const RuleSet>>& shared);

// The keys of `network` that a client does not have.
std::vector<yaml::Field> network_fields(NetworkSettings& network);
Mode read_mode(const yaml::Node& node);
void read_ask(Loading& loading, const yaml::Node& node);
void apply_ask_flag(Loading& loading, AskFlag flag);
std::vector<AddressRange> read_ranges(const yaml::Node& list);
std::vector<HostPattern> read_host_patterns(const yaml::Node& list);
// What stands between "://" and the last "@".
std::string_view user_info_of(std::string_view url);

std::vector<yaml::Field> traffic_limit_fields(TrafficLimits& limits);
std::vector<yaml::Field> limit_fields(ResourceLimits& resources, TrafficLimits& traffic);

// Each appends to the client's credentials and to the policy's.
void read_credentials(Loading& loading, const yaml::Node& list, Client& client);
void read_secret_flag(Loading& loading, std::string_view text, Client& client);

// `home`, `copy` and `login`, of `files`.
std::vector<yaml::Field> home_fields(FileSettings& files);

// `tls`, `files`, `env`, `audit`, `alerts` and `tests`.
std::vector<yaml::Field> section_fields(Loading& loading);

void read_sandbox(SandboxSettings& sandbox, const yaml::Node& section);
void read_ssh_host(SandboxSettings& sandbox, const yaml::Node& node);
// Appends a rule for each host of `sandbox.ssh_agent`, since a log-in needs a connection.
void allow_ssh_hosts(Loading& loading, std::vector<Rule>& rules);

// Adds to what the policy has of lower layers.
void read_agent(const yaml::Node& section, AgentSettings& agent);

// A flag that has no effect but through `when`.
struct ConditionFlag {
  bool is_given = false;
  bool is_asked_about = false;
};
// The `then` or `else` of each entry of a layer's `when`.
std::vector<const yaml::Node*> chosen_branches(Loading& loading, const yaml::Node& root,
                                               ConditionFlag& hold_login);

TokenSettings read_tokens(Loading& loading, const yaml::Node& map);
// A claim that the client has from a lower layer is replaced.
void read_claims(const yaml::Node& map, Client& client);
void read_token_limits(const yaml::Node& map, Client& client);
// Fills policy.sources, and refuses an address that two clients share. `origins` has the place of each
// client's `sources`.
void index_sources(Policy& policy, const std::vector<std::string>& origins);

void read_packages(Loading& loading, const yaml::Node& section);
void read_package_flags(Loading& loading, const PolicySources::Packages& flags);
// Once all clients have been read.
void finish_packages(Loading& loading);

// Refuses a policy that asks for two things that cannot both hold.
void refuse_contradictions(const Policy& policy);

}  // namespace weir::policy
