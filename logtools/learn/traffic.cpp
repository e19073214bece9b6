#include "logtools/learn/traffic.hpp"

#include <algorithm>
#include <array>

#include "base/phrases.hpp"
#include "base/text_file.hpp"
#include "logtools/query/wording.hpp"
#include "policy/content/content_rule.hpp"
#include "policy/file/live_rules.hpp"
#include "policy/match/path.hpp"
#include "policy/presets/presets.hpp"

namespace weir::logtools {
namespace {

using policy::Rule;
using Place = ClientTraffic::Place;

constexpr std::size_t kMaxMethodSize = 20;
constexpr std::size_t kMaxPathSize = 200;

constexpr std::string_view kPlainPathCharacters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~/";

struct Tool {
  std::string_view preset;
  // How the names of its programs start.
  std::string_view programs;
};
// One private server often mirrors several registries, so the host alone does not tell these apart.
constexpr std::array kTools = {Tool{"npm", "node npm npx pnpm yarn bun"}, Tool{"apt", "apt http"},
                               Tool{"conda", "conda mamba micromamba"}};

bool may_be_tool_of(std::string_view preset, std::string_view program) {
  const auto* tool =
      std::find_if(kTools.begin(), kTools.end(), [&](const Tool& row) { return row.preset == preset; });
  if (tool == kTools.end() || program.empty()) return true;
  const auto starts = split_words(tool->programs);
  return std::any_of(starts.begin(), starts.end(),
                     [&](std::string_view start) { return program.starts_with(start); });
}

std::string_view rule_text_in(std::string_view label) {
  return label.substr(0, label.find(" ("));
}

bool names_preset(std::string_view label, const std::string& preset) {
  return label.find("(preset:" + preset + ",") != std::string_view::npos;
}

template <class Set, class Value>
bool insert_if_room(Set& set, Value&& value) {
  if (set.size() < Traffic::kMaxDetails) set.insert(value);
  return set.contains(value);
}

}  // namespace

bool is_writable_path(std::string_view path) {
  return path.starts_with('/') && path.size() <= kMaxPathSize &&
         path.find_first_not_of(kPlainPathCharacters) == std::string_view::npos &&
         policy::PathReadings(path).is_plain();
}

bool Place::is_transparent() const {
  // On other ports, a tunnel may carry HTTP one time and anything else the next.
  return requests > 0 && !irregular &&
         std::all_of(seen_into.begin(), seen_into.end(), [](const auto& run) { return run.second; }) &&
         (tunnels == 0 || port == 80 || port == 443 ||
          std::ranges::none_of(scopes, [](const auto& scope) { return scope.first == Scope(); }));
}

Traffic::Traffic() {
  for (const auto& preset : policy::all_presets()) presets_.push_back({std::string(preset.name)});
}

bool Traffic::preset_fits(Preset& preset, const LoggedAttempt& attempt, const Entry& entry, bool was_narrow) {
  const bool was_used = names_preset(entry.rule, preset.name);
  // A preset must not replace a rule that was tighter.
  if (!was_used && (was_narrow || !may_be_tool_of(preset.name, program_name(entry)))) return false;
  if (tried_presets_.insert(preset.name).second) {
    if (auto loaded = policy::load_policy({.allow = {"preset:" + preset.name}})) {
      preset.policy = std::move(*loaded);
      preset.size = preset.policy->presets.front().rules.size();
    }
  }
  if (preset.policy == nullptr) return false;
  const auto& client = preset.policy->default_client();
  const auto verdict = attempt.judge_content(client, client.decide(attempt.target.destination()));
  // It must neither drop a content rule, nor bring one of which the log cannot say that it would hold.
  return verdict.allows() &&
         (entry.kind != audit::Event::request || policy::content_protocol_of(verdict) == attempt.content);
}

void Traffic::add_request(Place& place, const LoggedAttempt& attempt, const Entry& entry, const Rule* rule) {
  const auto& target = attempt.target;
  const auto* pattern = rule != nullptr ? rule->path() : nullptr;
  const bool is_under_it = pattern != nullptr && pattern->match(policy::PathReadings(target.path)).all();
  Place::Scope scope{is_under_it ? pattern->to_string() : "", std::string(entry.rule_query), attempt.content};
  if (scope.content == "git") {
    const auto repository = git_repository_in(target.path);
    if (is_writable_path(repository)) scope.path = repository;
  }
  // One git rule stands for both spellings.
  if (scope.content == "git" && scope.path.ends_with(".git")) scope.path.resize(scope.path.rfind('.'));
  const bool writable = target.method.size() > 1 && target.method.size() <= kMaxMethodSize &&
                        target.method.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ") == std::string::npos;
  const bool has_room = place.scopes.size() < kMaxDetails || place.scopes.contains(scope);
  if (!writable || !has_room || !insert_if_room(place.scopes[scope].methods, target.method)) {
    place.irregular = true;
    return;
  }
  if (const auto path = target.path.substr(0, target.path.find('?'));
      scope.path.empty() && is_writable_path(path))
    insert_if_room(place.scopes[scope].paths, path);
  for (const auto& action : attempt.actions) {
    if (actions_ < kMaxActions && place.scopes[scope].actions.emplace(action.to_string(), action).second)
      ++actions_;
  }
}

// Such a preset has the repository in its name, so only a rule's label can tell of it.
void Traffic::note_repository_preset(std::string_view label) {
  constexpr std::string_view kLead = "(preset:";
  const auto start = label.find(kLead);
  if (start == std::string_view::npos || presets_.size() >= policy::all_presets().size() + kMaxDetails)
    return;
  label.remove_prefix(start + kLead.size());
  const auto name = label.substr(0, label.find(','));
  if (std::ranges::count(presets_, name, &Preset::name) == 0 && name.find(':') != std::string_view::npos &&
      policy::is_fixed_preset(name))
    presets_.push_back({std::string(name)});
}

void Traffic::add_pass(ClientTraffic& client, const LoggedAttempt& attempt, const Entry& entry) {
  const auto& target = attempt.target;
  const bool lookup = attempt.kind == LoggedAttempt::Kind::lookup;
  const auto key = lookup ? attempt.to_string() : target.host.with_port(target.port);
  const bool is_new = lookup ? !client.lookups.contains(key) : !client.places.contains(key);
  if (is_new && destinations_ == kMaxDestinations) {
    dropped_passes_ += entry.count;
    return;
  }
  destinations_ += is_new ? 1 : 0;
  if (lookup) {
    client.lookups.try_emplace(key, attempt);
    client.refusal_after_lookup.try_emplace(target.host.to_string());
    return;
  }

  auto& place = client.places.try_emplace(key, Place{target.host, target.port}).first->second;
  const auto parsed = Rule::parse(rule_text_in(entry.rule), Rule::Effect::allow);
  const bool is_approved = attempt.reason == policy::Reason::approved;
  const auto* rule =
      parsed && (is_approved || attempt.reason == policy::Reason::rule || !attempt.content.empty()) ? &*parsed
                                                                                                    : nullptr;
  place.only_approved &= is_approved && client.approvals.contains(std::string(rule_text_in(entry.rule)));
  const bool was_narrow =
      (rule != nullptr && rule->names_requests()) || !attempt.content.empty() || !entry.rule_query.empty();
  note_repository_preset(entry.rule);
  for (std::size_t i = 0; i < presets_.size(); ++i) {
    if (names_preset(entry.rule, presets_[i].name)) client.presets_in_force.insert(presets_[i].name);
    if (!is_new && !place.fitting_presets.contains(i)) continue;
    if (preset_fits(presets_[i], attempt, entry, was_narrow)) {
      place.fitting_presets.insert(i);
    } else {
      place.fitting_presets.erase(i);
    }
  }
  if (!entry.program.empty()) insert_if_room(place.programs, excerpt(program_name(entry)));
  if (!entry.credential.empty()) insert_if_room(place.credentials, excerpt(entry.credential));
  if (attempt.address && policy::classify(*attempt.address) != policy::AddressClass::public_address) {
    insert_if_room(place.private_addresses, *attempt.address);
  }
  const bool is_request = attempt.kind == LoggedAttempt::Kind::request;
  (is_request ? place.requests : place.tunnels) += entry.count;
  if (is_request) add_request(place, attempt, entry, rule);
  if (place.seen_into.size() < kMaxDetails || place.seen_into.contains(excerpt(entry.run))) {
    place.seen_into[excerpt(entry.run)] |= is_request;
  }
}

void Traffic::add_denial(ClientTraffic& client, const LoggedAttempt& attempt, const Entry& entry) {
  // A host that is refused as a whole gets one line, whatever was asked of it.
  const bool whole = attempt.reason == policy::Reason::not_allowed || attempt.reason == policy::Reason::port;
  const auto& target = attempt.target;
  const auto key = attempt.kind == LoggedAttempt::Kind::lookup ? target.host.to_string() + " (DNS)"
                   : whole                                     ? target.host.with_port(target.port)
                                                               : excerpt(attempt.to_string());
  if (const auto known = client.refusal_after_lookup.find(target.host.to_string());
      known != client.refusal_after_lookup.end()) {
    known->second = attempt.reason;
  }
  auto found = client.denials.find(key);
  if (found == client.denials.end()) {
    if (denials_ == kMaxDenials) {
      dropped_denials_ += entry.count;
      return;
    }
    ++denials_;
    found = client.denials
                .emplace(key, ClientTraffic::Denial{attempt, std::string(rule_text_in(entry.rule)),
                                                    std::string(entry.rule_query)})
                .first;
  }
  found->second.count += entry.count;
}

// It counts even if no traffic followed, as when the client had given up.
void Traffic::add_approval(const Entry& entry) {
  const auto action = entry.member("action");
  const auto name = excerpt(entry.client);
  if (!clients_.contains(name) && clients_.size() == kMaxClients) return;
  if (action == "remove" && clients_.contains(name)) clients_[name].approvals.erase(std::string(entry.rule));
  if (action != "approve" && action != "recall") return;
  if (entry.member("for") == "once" || approvals_ == kMaxApprovals) return;
  // Only a rule as such: the text could also name a file.
  if (!policy::read_offered_rule(entry.rule) || !policy::load_policy({.allow = {std::string(entry.rule)}}))
    return;
  const auto user = entry.member("user");
  const auto remark = user.empty() ? "approved in an earlier run" : "approved by " + excerpt(user);
  approvals_ += clients_[name].approvals.emplace(entry.rule, remark).second ? 1 : 0;
}

void Traffic::add(const Entry& entry) {
  has_mcp_calls_ = has_mcp_calls_ || entry.content == "mcp";
  if (stdio_calls_.add(entry)) ++decisions_;
  if (entry.kind == audit::Event::control) return add_approval(entry);
  auto attempt = LoggedAttempt::from(entry);
  // The hop after a redirect that passed has a record of its own.
  if (!attempt || (attempt->kind == LoggedAttempt::Kind::redirect && attempt->passed())) return;
  ++decisions_;
  // The gate needs no rule for a token endpoint, and the box should get none.
  if (entry.quiet || attempt->reason == policy::Reason::token_endpoint) return;
  // Only a forged record could say that one of these passed.
  if (policy::is_metadata(attempt->target.host) ||
      (attempt->address && policy::is_metadata(*attempt->address))) {
    attempt->decision = policy::Decision::deny;
    attempt->reason = policy::Reason::metadata;
  }
  const auto name = excerpt(entry.client);
  if (!clients_.contains(name) && clients_.size() == kMaxClients) {
    (attempt->passed() ? dropped_passes_ : dropped_denials_) += entry.count;
  } else if (attempt->passed()) {
    add_pass(clients_[name], *attempt, entry);
  } else {
    add_denial(clients_[name], *attempt, entry);
  }
}

}  // namespace weir::logtools
