#include "logtools/learn/merger.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <utility>

#include "base/phrases.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "policy/content/mcp_rule.hpp"
#include "policy/decide/explanation.hpp"
#include "policy/file/lint.hpp"
#include "policy/file/yaml.hpp"
#include "policy/file/yaml_edit.hpp"

namespace weir::logtools {
namespace {

using policy::Reason;

// Whether one more rule under `allow` would let it pass.
bool lacks_rule(Reason reason) {
  return reason == Reason::not_allowed || reason == Reason::port || reason == Reason::method ||
         reason == Reason::path || policy::is_content_reason(reason);
}

std::string why_no_rule_helps(const policy::Verdict& verdict) {
  if (verdict.reason == Reason::private_address)
    return "it has a private address, which --private would open";
  if (verdict.reason == Reason::deny_rule) return "the policy denies " + excerpt(verdict.rule_label());
  if (lacks_rule(verdict.reason)) return "the policy's mode is offline";
  return fmt::format("the policy refuses it ({})", to_string(verdict.reason));
}

std::set<std::string> plain_rules_at(const policy::yaml::Node& root, const std::vector<std::string>& path) {
  const auto* node = &root;
  for (const auto& key : path) {
    node = node->find(key);
    if (node == nullptr) return {};
  }
  std::set<std::string> rules;
  for (const auto& item : node->items()) rules.insert(item.text);
  return rules;
}

}  // namespace

Merger::Merger(std::string path, std::string bytes, const ProposalOptions& options)
    : path_(std::move(path)),
      bytes_(std::move(bytes)),
      options_(options),
      policy_(load(bytes_)),
      replay_(*policy_) {}

std::shared_ptr<const policy::Policy> Merger::load(const std::string& bytes) const {
  return policy::load_policy({.file = path_, .text = bytes}).value();
}

void Merger::leave_out(const std::string& what, std::string_view why) {
  auto remark = fmt::format("{} gets no rule: {}", excerpt(what), why);
  if (remarks_.size() < kMaxRemarks) remarks_.insert(remark);
  has_more_remarks_ = has_more_remarks_ || !remarks_.contains(remark);
}

void Merger::add(const Entry& entry) {
  if (const auto actions = stdio_actions_in(entry); !actions.empty()) {
    if (entry.passed() && !policy::judge_on_stdio(*policy_, actions).allows())
      leave_out(actions.front().to_string(), "add it under \"mcp\" yourself");
    return;
  }
  const auto attempt = LoggedAttempt::from(entry);
  if (!attempt && entry.kind != audit::Event::control) return;
  const bool passed = attempt && attempt->passed() && attempt->reason != Reason::token_endpoint;
  auto own = entry;
  if (!policy_->names_clients) own.client = {};
  const auto* client = own.client.empty() ? &policy_->default_client() : policy_->find_client(own.client);
  if (client == nullptr) {
    if (passed) leave_out("the client " + std::string(own.client), "add it under \"clients\" first");
    return;
  }
  std::string exact_rule;
  // A denial adds no rule, but keeps a preset from opening what was denied.
  if (attempt) {
    const auto verdict = replay_.judge(client, *attempt);
    if (verdict.decision == policy::Decision::allow) return;
    const bool opens_private = verdict.reason == Reason::private_address && options_.private_addresses;
    if (!opens_private && (!lacks_rule(verdict.reason) || client->mode == policy::Mode::offline)) {
      if (passed) leave_out(attempt->target.host.to_string(), why_no_rule_helps(verdict));
      return;
    }
    // A rule for the whole host would undo the narrow ones that it has.
    const auto& target = attempt->target;
    const auto* rule = opens_private ? client->decide(target.destination()).rule : nullptr;
    const bool is_limited = opens_private
                                ? rule != nullptr && rule->names_requests()
                                : verdict.reason != Reason::not_allowed && verdict.reason != Reason::port;
    if (auto& places = limited_[excerpt(own.client)];
        passed && is_limited && places.size() < Traffic::kMaxDestinations)
      places.insert(policy::rule_text(target.host, std::span(&target.port, 1)));
    if (passed && attempt->content.empty() &&
        (verdict.reason == Reason::path || verdict.reason == Reason::method)) {
      const auto path = target.path.substr(0, target.path.find('?'));
      if (!is_writable_path(path)) return leave_out(attempt->to_string(), "add one for its path yourself");
      exact_rule = target.host.with_port(target.port) + path + "$";
      own.rule = exact_rule;
      own.reason = to_string(Reason::rule);
    }
  }
  if (policy_->names_clients && own.client.empty()) {
    if (passed)
      leave_out(attempt->target.host.to_string(),
                "the log names no client, and at the top level it would be open to all");
    return;
  }
  // What this policy treats as public needs no `addresses`.
  const auto holds_it = [&](const auto& range) { return range.contains(*attempt->address); };
  if (attempt && attempt->address && std::ranges::any_of(policy_->network.treat_as_public, holds_it))
    own.address = {};
  lacking_.add(own);
}

// Turns each rule that would open all of such a place into a remark.
void Merger::keep_limits(const std::string& client, std::vector<policy::Draft::Entry>& entries) const {
  const auto places = limited_.find(client);
  if (places == limited_.end()) return;
  for (auto& entry : entries) {
    const auto place = entry.rule.substr(entry.rule.find(' ') + 1);
    if (!entry.content.empty() || !places->second.contains(place)) continue;
    entry = {.comment =
                 fmt::format("{} gets no rule: the policy limits it, and exact rules cannot cover over {} "
                             "paths, an unusual method or a private address; widen its rule yourself",
                             place, Traffic::kMaxDetails)};
  }
}

void Merger::extend_list(Merged& merged, const std::string& client, const std::string& list,
                         std::vector<policy::Draft::Entry> entries) const {
  if (entries.empty()) return;
  std::vector<std::string> keys = {"network", list};
  if (!client.empty()) keys.insert(keys.begin(), {"clients", client});
  const auto known =
      plain_rules_at(policy::yaml::parse(decode_verbatim(merged.text, path_).value(), path_), keys);
  std::erase_if(entries, [&](const auto& entry) {
    return !entry.rule.empty() && entry.addresses.empty() && known.contains(entry.on_one_line());
  });
  const auto before = merged.added.size();
  for (const auto& entry : entries) {
    // A list in brackets cannot hold these remarks.
    if (entry.rule.empty()) {
      merged.warnings.push_back(printable(trim(entry.comment)));
    } else {
      merged.added.push_back(printable(
          fmt::format("{} {}{}{}", list, entry.on_one_line(), client.empty() ? "" : " for ", client)));
    }
  }
  if (merged.added.size() == before) return;
  const auto items = policy::Draft::to_items(entries);
  auto edited = policy::yaml::append_items(merged.text, path_, keys, items);
  if (!edited) {
    throw Failure(fmt::format("{}; nothing was changed, so add these under \"{}\" yourself:\n{}",
                              edited.error().message, list, trim(items)));
  }
  merged.text = std::move(*edited);
}

Merger::Merged Merger::merge() const {
  Merged merged{.text = bytes_, .warnings = {remarks_.begin(), remarks_.end()}};
  if (has_more_remarks_)
    merged.warnings.emplace_back("more traffic gets no rule; \"weir check --replay\" lists it");
  if (lacking_.dropped_passes() > 0)
    merged.warnings.emplace_back("the log has too many destinations; the rules cover only the first");
  for (const auto& [name, client] : lacking_.clients()) {
    auto level = propose_rules(lacking_, client, options_);
    keep_limits(name, level.allow);
    extend_list(merged, name, "allow", std::move(level.allow));
    extend_list(merged, name, "deny", std::move(level.deny));
  }
  if (merged.added.empty()) return merged;
  if (bytes_.find('\0') != npos)
    merged.warnings.push_back(path_ + " was in UTF-16; the merged policy is in UTF-8");
  // A new rule may, for example, lift a content rule.
  const auto warnings = policy::all_warnings(*load(merged.text));
  merged.warnings.insert(merged.warnings.end(), warnings.begin(), warnings.end());
  return merged;
}

}  // namespace weir::logtools
