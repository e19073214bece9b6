#include "logtools/learn/proposal.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/phrases.hpp"
#include "base/text.hpp"
#include "logtools/query/wording.hpp"
#include "policy/content/protocols.hpp"
#include "policy/decide/explanation.hpp"
#include "policy/file/draft.hpp"
#include "policy/match/rule_set.hpp"

namespace weir::logtools {
namespace {

using policy::Draft;
using Place = ClientTraffic::Place;

constexpr std::size_t kMaxListed = 4;

std::string joined(const std::set<std::string>& words, std::string_view separator,
                   std::size_t most = SIZE_MAX) {
  std::string text;
  for (const auto& word : words) {
    if (most-- == 0) return text.append(separator).append("...");
    text.append(text.empty() ? "" : separator).append(word);
  }
  return text;
}

std::string usage_of(const Place& place) {
  auto text = place.is_transparent() || place.tunnels == 0 ? counted(place.requests, "request")
                                                           : counted(place.tunnels, "connection");
  if (!place.programs.empty()) text += " by " + joined(place.programs, ", ", kMaxListed);
  if (!place.credentials.empty())
    text += "; add the credential " + joined(place.credentials, ", ", kMaxListed);
  return text;
}

bool allows(const policy::Policy& policy, const LoggedAttempt& attempt) {
  const auto& client = policy.default_client();
  const bool lookup = attempt.kind == LoggedAttempt::Kind::lookup;
  return (lookup ? client.decide_name(*attempt.target.host.name(), attempt.dns_type)
                 : attempt.judge_content(client, client.decide(attempt.target.destination())))
      .allows();
}

// Text from a log could also name a list file.
bool is_plain_rule(const std::string& text) {
  const auto rule = policy::Rule::parse(text, policy::Rule::Effect::deny);
  return rule && rule->host().name() != "list" && rule->host().name() != "preset" &&
         policy::load_policy({.deny = {text}});
}

std::vector<std::string> parameters_in(std::string_view rule_query) {
  const auto pieces = rule_query.empty() ? std::vector<std::string_view>() : split(rule_query, '&');
  return {pieces.begin(), pieces.end()};
}

// The narrowest option that allows what was seen. Empty if the log does not tell enough.
std::string content_option(std::string_view key, const Place::Requests& seen) {
  std::vector<policy::Action> actions;
  actions.reserve(seen.actions.size());
  for (const auto& [text, action] : seen.actions) actions.push_back(action);
  const auto value = policy::find_protocol(key)->write(actions);
  return value.empty() ? "" : fmt::format("{}: {}", key, value);
}

class Proposer {
 public:
  Proposer(const Traffic& traffic, const ClientTraffic& client, const ProposalOptions& options)
      : traffic_(traffic), client_(client), options_(options) {
    for (const auto& [key, place] : client.places) {
      if (!place.only_approved) left_.push_back(&place);
    }
  }

  Draft::Level propose() {
    while (add_best_preset()) {
    }
    for (const auto* place : left_) add_place(*place);
    for (const auto& [rule, remark] : client_.approvals) level_.allow.push_back({rule, remark});
    add_places_of_actions();
    add_lookups();
    keep_deny_rules();
    return std::move(level_);
  }

 private:
  std::shared_ptr<const policy::Policy> load_so_far() const {
    policy::PolicySources sources;
    for (const auto& entry : level_.allow) {
      if (!entry.rule.empty()) sources.allow.push_back(entry.on_one_line());
    }
    return policy::load_policy(sources).value();
  }

  // Whether the preset would open something that was refused for want of a rule.
  bool undoes_a_denial(const Traffic::Preset& preset) const {
    return std::any_of(client_.denials.begin(), client_.denials.end(), [&](const auto& denial) {
      const auto reason = denial.second.attempt.reason;
      const bool lacked_rule = reason == policy::Reason::not_allowed || reason == policy::Reason::port ||
                               reason == policy::Reason::method || reason == policy::Reason::path ||
                               reason == policy::Reason::rejected || reason == policy::Reason::unanswered ||
                               (policy::is_content_reason(reason) && !denial.second.attempt.actions.empty());
      return lacked_rule && allows(*preset.policy, denial.second.attempt);
    });
  }

  bool fits(const Place& place, std::size_t preset) const {
    const bool opens_private =
        place.host.address() != nullptr || (options_.private_addresses && !place.private_addresses.empty());
    if (!place.fitting_presets.contains(preset) || opens_private) return false;
    // A tunnel to a shared host says nothing of whose path it was for.
    const auto& known = traffic_.presets()[preset];
    return place.is_transparent() || client_.presets_in_force.contains(known.name) ||
           known.policy->default_client().decide({place.host, place.port}).rule->path() == nullptr;
  }

  static std::span<const policy::Rule> rules_of(const Traffic::Preset& preset) {
    return preset.policy->default_client().allow.front()->rules();
  }

  bool has_seen(const policy::Rule& rule) const {
    return std::any_of(client_.places.begin(), client_.places.end(), [&](const auto& entry) {
      return rule.host().matches(entry.second.host) && rule.covers_port(entry.second.port);
    });
  }

  // A side host alone, such as a CDN, is no sign of the tool; its first rule names the main one. Nor is
  // the right to push ever guessed.
  bool is_warranted(const Traffic::Preset& preset) const {
    return client_.presets_in_force.contains(preset.name) ||
           (!preset.name.ends_with("-write") && has_seen(rules_of(preset).front()));
  }

  // The one that covers most of what is left, and of those the smallest.
  bool add_best_preset() {
    const auto& presets = traffic_.presets();
    std::optional<std::size_t> best;
    std::ptrdiff_t most = 0;
    for (std::size_t i = 0; i < presets.size(); ++i) {
      const auto count =
          std::count_if(left_.begin(), left_.end(), [&](const Place* place) { return fits(*place, i); });
      const bool better = count > most || (best && count == most && presets[i].size < presets[*best].size);
      if (!better || !is_warranted(presets[i]) || undoes_a_denial(presets[i])) continue;
      best = i;
      most = count;
    }
    if (!best) return false;
    std::set<std::string> hosts;
    bool unseen = false;
    std::erase_if(left_, [&](const Place* place) {
      if (!fits(*place, *best)) return false;
      hosts.insert(place->host.to_string());
      unseen |= !place->is_transparent() &&
                presets[*best].policy->default_client().decide({place->host, place->port}).inspect;
      return true;
    });
    level_.allow.push_back({"preset:" + presets[*best].name, joined(hosts, ", ", kMaxListed)});
    std::set<std::string> extra;
    for (const auto& rule : rules_of(presets[*best])) {
      if (!has_seen(rule)) extra.insert(rule.host().to_string());
    }
    if (!extra.empty()) level_.allow.push_back({{}, "  It also opens " + joined(extra, ", ") + "."});
    if (unseen)
      level_.allow.push_back({{}, "  It allows downloads only, and the log does not show the requests."});
    return true;
  }

  void add_place(const Place& place) {
    Draft::Entry entry{policy::rule_text(place.host, std::span(&place.port, 1)), usage_of(place)};
    const auto* bare = place.host.address();
    if (bare != nullptr && policy::classify(*bare) != policy::AddressClass::public_address &&
        !options_.private_addresses) {
      return level_.allow.push_back({{},
                                     fmt::format("{} is a private address, which --private would open ({})",
                                                 entry.rule, entry.comment)});
    }
    if (bare == nullptr && !place.private_addresses.empty()) {
      if (options_.private_addresses) {
        for (const auto& address : place.private_addresses) entry.addresses.push_back(address.to_string());
      } else {
        entry.comment += "; it led to a private address, which --private would open";
      }
    }
    // A rule for the whole host would lift its content rules.
    const bool has_content =
        std::ranges::any_of(place.scopes, [](const auto& scope) { return !scope.first.content.empty(); });
    if (!place.is_transparent() && !has_content) return level_.allow.push_back(std::move(entry));
    const auto host = entry.rule;
    for (const auto& [scope, seen] : place.scopes) {
      const bool is_plain = scope.content.empty();
      const auto start = is_plain ? joined(seen.methods, ",") + " " + host : host;
      entry.query = parameters_in(scope.query);
      entry.content = is_plain ? "" : content_option(scope.content, seen);
      if (is_plain && has_content && scope.path.empty() && seen.methods.contains("POST")) {
        for (const auto& path : seen.paths) add_entry(entry, start + path + "$", true);
      } else {
        add_entry(entry, start + scope.path, is_plain || !entry.content.empty());
      }
    }
  }

  // Only the first entry of a place has its comment.
  void add_entry(Draft::Entry& entry, std::string rule, bool is_complete) {
    entry.rule = std::move(rule);
    if (!policy::Rule::parse(entry.rule, policy::Rule::Effect::allow)) return;
    const auto line = entry.on_one_line();
    if (is_complete && (line == entry.rule || policy::load_policy({.allow = {line}}))) {
      level_.allow.push_back(entry);
    } else {
      level_.allow.push_back(
          {{}, entry.rule + " had a rule whose options the log does not show; copy it here."});
    }
    entry.comment.clear();
  }

  // A model's provider may fetch only what the policy itself allows.
  void add_places_of_actions() {
    std::map<std::string, std::string> rules;
    for (const auto& [key, place] : client_.places) {
      for (const auto& [scope, seen] : place.scopes) {
        for (const auto& [text, action] : seen.actions) {
          if (const auto rule_for = policy::find_protocol(action.protocol)->rule_for)
            rules.emplace(rule_for(action), excerpt(text));
        }
      }
    }
    for (const auto& [rule, text] : rules) {
      if (is_plain_rule(rule)) level_.allow.push_back({rule, "for " + text});
    }
  }

  void add_lookups() {
    const auto so_far = load_so_far();
    std::set<std::string> rules;
    std::map<std::string, policy::Reason> refused, left_out;
    for (const auto& [key, denial] : client_.denials)
      refused.emplace(denial.attempt.target.host.to_string(), denial.attempt.reason);
    for (const auto& [host, reason] : client_.refusal_after_lookup) {
      if (reason) refused.emplace(host, *reason);
    }
    for (const auto& [key, lookup] : client_.lookups) {
      const auto& host = lookup.target.host;
      const bool for_address = lookup.dns_type == 1 || lookup.dns_type == 28;
      constexpr std::uint16_t kPort = 443;
      if (!for_address || allows(*so_far, lookup)) continue;
      if (const auto refusal = refused.find(host.to_string()); refusal != refused.end()) {
        left_out.insert(*refusal);
      } else {
        rules.insert(policy::rule_text(host, std::span(&kPort, 1)));
      }
    }
    for (const auto& [host, reason] : left_out) {
      level_.allow.push_back(
          {{},
           fmt::format("{} was looked up but refused ({}), so it has no rule.", host, to_string(reason))});
    }
    if (!rules.empty())
      level_.allow.push_back({{},
                              "Only looked up, so the port is a guess. A name can carry data out: remove "
                              "those that you do not know."});
    for (const auto& rule : rules) level_.allow.push_back({rule});
  }

  // A deny rule that carved a piece out of an allowed host is still needed.
  void keep_deny_rules() {
    const auto so_far = load_so_far();
    std::map<std::string, Draft::Entry> rules;
    for (const auto& [key, denial] : client_.denials) {
      if (denial.attempt.reason != policy::Reason::deny_rule || !allows(*so_far, denial.attempt)) continue;
      const Draft::Entry entry{
          .rule = denial.rule, .comment = "as before", .query = parameters_in(denial.rule_query)};
      if (is_plain_rule(denial.rule) && policy::load_policy({.deny = {entry.on_one_line()}})) {
        rules.emplace(entry.on_one_line(), entry);
      }
    }
    for (const auto& [text, entry] : rules) level_.deny.push_back(entry);
  }

  const Traffic& traffic_;
  const ClientTraffic& client_;
  const ProposalOptions& options_;
  std::vector<const Place*> left_;
  Draft::Level level_;
};

void list_denials(const Traffic& traffic, std::vector<std::string>& notes) {
  for (const auto& [name, client] : traffic.clients()) {
    if (client.denials.empty()) continue;
    notes.push_back(name.empty() ? "Denied in the log:" : fmt::format("Denied to {} in the log:", name));
    for (const auto& [key, denial] : client.denials) {
      notes.push_back(
          fmt::format("  {}: {}, {}", key, to_string(denial.attempt.reason), counted(denial.count, "time")));
    }
  }
  if (traffic.dropped_denials() > 0) {
    notes.push_back(
        fmt::format("  and {} more; \"weir log --denied\" lists them", traffic.dropped_denials()));
  }
}

}  // namespace

Draft::Level propose_rules(const Traffic& traffic, const ClientTraffic& client,
                           const ProposalOptions& options) {
  return Proposer(traffic, client, options).propose();
}

std::string propose_policy(const Traffic& traffic, const ProposalOptions& options) {
  Draft draft;
  draft.preface = {fmt::format("Learned from {}.", counted(traffic.decisions(), "decision")),
                   "Read it before you enforce it: it allows whatever the run did, wanted or not."};
  if (options.is_log_altered)
    draft.preface.emplace_back("The log was altered, so a rule may rest on a forged record.");
  if (traffic.dropped_passes() > 0) {
    draft.preface.push_back(fmt::format("Incomplete: {} more went to destinations beyond the first {}.",
                                        traffic.dropped_passes(), Traffic::kMaxDestinations));
  }
  for (const auto& [name, client] : traffic.clients()) {
    auto level = propose_rules(traffic, client, options);
    if (traffic.clients().size() == 1) {
      draft.top = std::move(level);
    } else {
      // At the top level, unnamed traffic would be open to every client.
      level.name = name.empty() ? "unnamed" : name;
      while (name.empty() && traffic.clients().contains(level.name)) level.name += '_';
      draft.clients.push_back(std::move(level));
    }
  }
  list_denials(traffic, draft.notes);
  if (traffic.has_mcp_calls())
    draft.preface.emplace_back(
        R"(The log does not show the "arguments" and "pin" of an mcp rule; add them yourself.)");
  traffic.stdio_calls().propose(draft);
  return draft.to_yaml();
}

}  // namespace weir::logtools
