#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "logtools/learn/attempt.hpp"
#include "logtools/learn/stdio_calls.hpp"

namespace weir::logtools {

// Whether a rule with this path would mean just this path.
bool is_writable_path(std::string_view path);

// What the logs show of one client, summed up for writing a policy.
struct ClientTraffic {
  // One host and port that traffic passed to.
  struct Place {
    policy::Host host;
    std::uint16_t port = 0;
    std::uint64_t tunnels = 0, requests = 0;
    std::set<std::string> programs, credentials;
    std::set<IpAddress> private_addresses;
    // What was seen under each rule. Of a rule's parts, those that it lacked are empty.
    struct Scope {
      std::string path, query;
      std::string_view content;
      auto operator<=>(const Scope&) const = default;
    };
    struct Requests {
      std::set<std::string> methods;
      std::set<std::string> paths;                    // of the requests themselves, where the rule had none
      std::map<std::string, policy::Action> actions;  // by their text
    };
    std::map<Scope, Requests> scopes;
    // Whether each run that had a tunnel here also saw into it.
    std::map<std::string, bool> seen_into;
    // The presets that allow all of it, by their place in Traffic::presets().
    std::set<std::size_t> fitting_presets;
    bool irregular = false;
    bool only_approved = true;  // no rule of the policy was needed for any of it

    // Whether every request is known, so that a rule can name their methods.
    bool is_transparent() const;
  };
  struct Denial {
    LoggedAttempt attempt;
    std::string rule, rule_query;
    std::uint64_t count = 0;
  };

  // By "host:port", "name (DNS, type)" and the like.
  std::map<std::string, Place> places;
  std::map<std::string, LoggedAttempt> lookups;
  std::map<std::string, Denial> denials;
  // Each host in `lookups`, and why it was refused afterwards. Unlike `denials`, this leaves none out.
  std::map<std::string, std::optional<policy::Reason>> refusal_after_lookup;
  // The presets whose rules allowed some of it.
  std::set<std::string> presets_in_force;
  // The rules that the user has approved for longer than once, each with a remark on how.
  std::map<std::string, std::string> approvals;
};

class Traffic {
 public:
  // What lies beyond these is only counted.
  static constexpr std::size_t kMaxDestinations = 50'000;
  static constexpr std::size_t kMaxDenials = 1000, kMaxApprovals = 1000;
  static constexpr std::size_t kMaxClients = 1000;
  static constexpr std::size_t kMaxActions = 10'000;
  // Of one place's programs, addresses, paths, methods and runs.
  static constexpr std::size_t kMaxDetails = 64;

  struct Preset {
    std::string name;
    std::shared_ptr<const policy::Policy> policy;
    std::size_t size = 0;
  };

  Traffic();

  void add(const Entry& entry);

  const std::map<std::string, ClientTraffic>& clients() const { return clients_; }
  const std::vector<Preset>& presets() const { return presets_; }
  const StdioCalls& stdio_calls() const { return stdio_calls_; }
  // By any transport.
  bool has_mcp_calls() const { return has_mcp_calls_; }
  std::uint64_t decisions() const { return decisions_; }
  std::uint64_t dropped_passes() const { return dropped_passes_; }
  std::uint64_t dropped_denials() const { return dropped_denials_; }

 private:
  void add_pass(ClientTraffic& client, const LoggedAttempt& attempt, const Entry& entry);
  void add_request(ClientTraffic::Place& place, const LoggedAttempt& attempt, const Entry& entry,
                   const policy::Rule* rule);
  void note_repository_preset(std::string_view label);
  void add_denial(ClientTraffic& client, const LoggedAttempt& attempt, const Entry& entry);
  void add_approval(const Entry& entry);
  bool preset_fits(Preset& preset, const LoggedAttempt& attempt, const Entry& entry, bool was_narrow);

  std::map<std::string, ClientTraffic> clients_;
  StdioCalls stdio_calls_;
  bool has_mcp_calls_ = false;
  std::vector<Preset> presets_;
  std::set<std::string> tried_presets_;
  std::uint64_t decisions_ = 0, dropped_passes_ = 0, dropped_denials_ = 0;
  std::size_t destinations_ = 0, denials_ = 0, approvals_ = 0, actions_ = 0;
};

}  // namespace weir::logtools
