#include "logtools/query/filter.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/phrases.hpp"
#include "base/text.hpp"
#include "logtools/query/wording.hpp"
#include "logtools/reader/dates.hpp"
#include "policy/match/path.hpp"
#include "policy/policy.hpp"

namespace weir::logtools {
namespace {

constexpr std::array<std::string_view, 3> kDecisions = {"allow", "deny", "would-deny"};

Result<std::vector<std::string>> parse_words(std::string_view flag, const std::vector<std::string>& values,
                                             std::span<const std::string_view> known) {
  std::vector<std::string> words;
  for (const auto& value : values) {
    for (const auto piece : split(value, ',')) {
      auto word = ascii_lower(trim(piece));
      std::ranges::replace(word, '_', '-');
      if (std::ranges::find(known, word) == known.end()) {
        return Error{
            fmt::format(R"({}: unknown value "{}"; {})", flag, excerpt(piece), suggest(word, known))};
      }
      words.push_back(std::move(word));
    }
  }
  return words;
}

Result<> add_host_rules(const std::string& text, std::vector<policy::Rule>& rules) {
  std::vector<std::string> texts = {text};
  if (text.starts_with("preset:")) {
    const auto loaded = policy::load_policy({.allow = {text}});
    if (!loaded) return loaded.error();
    texts.clear();
    for (const auto& preset : (*loaded)->presets)
      texts.insert(texts.end(), preset.rules.begin(), preset.rules.end());
  }
  for (const auto& rule_text : texts) {
    // As in a deny rule, a bare host means every port.
    auto rule = policy::Rule::parse(rule_text, policy::Rule::Effect::deny);
    if (!rule) return Error{"--host: " + rule.error().message};
    rules.push_back(std::move(*rule));
  }
  return {};
}

bool host_fits(const policy::HostPattern& pattern, const Entry& entry) {
  if (pattern.kind() != policy::HostPattern::Kind::address)
    return !entry.host.empty() && pattern.matches(entry.host);
  return std::ranges::any_of(std::array{entry.address, entry.host}, [&](std::string_view text) {
    const auto address = IpAddress::parse(text);
    return address && pattern.range().contains(*address);
  });
}

// What a record does not have cannot rule it out: a look-up has no port, and a tunnel no method.
bool rule_fits(const policy::Rule& rule, const Entry& entry) {
  if (!host_fits(rule.host(), entry)) return false;
  if (entry.port != 0 && !rule.covers_port(static_cast<std::uint16_t>(entry.port))) return false;
  if (!rule.names_requests()) return true;
  const auto& methods = rule.methods();
  return !entry.method.empty() &&
         (methods.empty() || std::ranges::find(methods, entry.method) != methods.end()) &&
         (rule.path() == nullptr || rule.path()->matches_any_reading(policy::PathReadings(entry.path)));
}

template <class T, class Fits>
bool fits_any(const std::vector<T>& wanted, Fits fits) {
  return wanted.empty() || std::ranges::any_of(wanted, fits);
}

bool is_among(const std::vector<std::string>& wanted, std::string_view value) {
  return fits_any(wanted, [&](const std::string& one) { return one == value; });
}

std::string describe(const FilterFlags& flags) {
  std::vector<std::string> words;
  const auto add = [&](const char* flag, const std::vector<std::string>& values) {
    for (const auto& value : values) words.insert(words.end(), {flag, value});
  };
  if (flags.since) add("--since", {*flags.since});
  if (flags.until) add("--until", {*flags.until});
  add("--host", flags.hosts);
  add("--client", flags.clients);
  add("--token", flags.tokens);
  add("--label", flags.labels);
  add("--program", flags.programs);
  add("--event", flags.events);
  add("--reason", flags.reasons);
  add("--decision", flags.decisions);
  if (flags.denied) words.emplace_back("--denied");
  if (flags.alerts) words.emplace_back("--alerts");
  return command_line(words);
}

}  // namespace

Result<Filter> Filter::parse(const FilterFlags& flags, WallTime now) {
  Filter filter;
  if (flags.since) {
    const auto period = parse_period(*flags.since, now);
    if (!period) return Error{"--since: " + period.error().message};
    filter.since_ = period->first;
  }
  if (flags.until) {
    const auto period = parse_period(*flags.until, now);
    if (!period) return Error{"--until: " + period.error().message};
    filter.until_ = period->last;
  }
  if (filter.since_ > filter.until_)
    return Error{"--since is later than --until, so nothing could match; swap them"};
  for (const auto& host : flags.hosts) {
    if (const auto added = add_host_rules(host, filter.hosts_); !added) return added.error();
  }
  auto events = parse_words("--event", flags.events, audit::kEventNames);
  auto reasons = parse_words("--reason", flags.reasons, policy::reason_codes());
  auto decisions = parse_words("--decision", flags.decisions, kDecisions);
  for (const auto* words : {&events, &reasons, &decisions}) {
    if (!*words) return words->error();
  }
  filter.events_ = std::move(*events);
  filter.reasons_ = std::move(*reasons);
  filter.decisions_ = std::move(*decisions);
  auto labels = LabelFilter::parse(flags.labels);
  if (!labels) return labels.error();
  filter.labels_ = std::move(*labels);
  if (std::ranges::any_of(flags.tokens, [](const std::string& id) { return id.starts_with("eyJ"); }))
    return Error{"--token: that is a token; give its id, the token_id of its records"};
  filter.tokens_ = flags.tokens;
  filter.clients_ = flags.clients;
  filter.programs_ = flags.programs;
  filter.denied_ = flags.denied;
  filter.alerts_ = flags.alerts;
  filter.description_ = describe(flags);
  return filter;
}

bool Filter::passes(const Entry& entry) const {
  const auto is_client = [&](const std::string& name) {
    return name == entry.client || name == source_address(entry);
  };
  const auto is_program = [&](const std::string& name) {
    return name == entry.program || name == program_name(entry);
  };
  return labels_.passes(entry) && is_among(tokens_, entry.token_id) && entry.when >= since_ &&
         entry.when <= until_ && (!alerts_ || entry.alert) &&
         (!denied_ || (!entry.decision.empty() && entry.decision != "allow")) &&
         is_among(events_, entry.event) && is_among(reasons_, entry.reason) &&
         is_among(decisions_, entry.decision) && fits_any(clients_, is_client) &&
         fits_any(programs_, is_program) &&
         fits_any(hosts_, [&](const policy::Rule& rule) { return rule_fits(rule, entry); });
}

}  // namespace weir::logtools
