#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "base/dns_type.hpp"
#include "base/phrases.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "policy/content/protocols.hpp"
#include "policy/file/loading.hpp"
#include "policy/match/rule_set.hpp"
#include "policy/packages/package.hpp"
#include "policy/presets/presets.hpp"

namespace weir::policy {
namespace {

// What every hosts file says of the machine itself.
constexpr std::array<std::string_view, 11> kHostsFileNames = {
    "localhost",     "localhost.localdomain", "local",          "broadcasthost",
    "ip6-localhost", "ip6-loopback",          "ip6-localnet",   "ip6-mcastprefix",
    "ip6-allnodes",  "ip6-allhosts",          "ip6-allrouters",
};

std::optional<std::string_view> after_prefix(std::string_view text, std::string_view prefix) {
  if (!equals_ignoring_case(text.substr(0, prefix.size()), prefix)) return std::nullopt;
  return trim(text.substr(prefix.size()));
}

void count_rules(Loading& loading, std::size_t more, std::string_view origin) {
  loading.rule_count += more;
  if (loading.rule_count > kMaxRules)
    throw Failure(fmt::format("{}: a policy may have at most {} rules", origin, kMaxRules));
}

const yaml::Node& read_long_form(Loading& loading, const yaml::Node& entry, Rule::Effect effect,
                                 RuleOptions& options);

// The long form on one line, as a flag or a preset gives it.
yaml::Node parse_long_form(std::string_view text, const std::string& origin) {
  const auto unnumber = [](const auto& self, yaml::Node& node) -> void {
    node.line = 0;
    for (auto& child : node.children) self(self, child);
  };
  auto entry = yaml::parse(text, origin);
  unnumber(unnumber, entry);
  if (entry.kind != yaml::Node::Kind::map)
    entry.fail("write a rule with options as {rule: HOST, KEY: VALUE}");
  return entry;
}

// Faulting a long list in page by page takes a tenth of the time to load it.
void reserve_more(std::vector<Rule>& rules, std::size_t count) {
  constexpr std::size_t kHugePage = 2 << 20;
  rules.reserve(rules.size() + count + kMaxShortList);
  void* start = rules.data() + rules.size();
  auto size = count * sizeof(Rule);
  if (std::align(kHugePage, kHugePage, start, size) != nullptr)
    ::madvise(start, size / kHugePage * kHugePage, MADV_HUGEPAGE);
}

// Turns text into rules, whether it stands in the policy, a flag, a list or a preset.
class Expander {
 public:
  Expander(Loading& loading, const yaml::Node& entry, Rule::Effect effect,
           std::shared_ptr<const RuleOptions> options, std::vector<Rule>& rules,
           std::vector<Rule>& listed_names)
      : loading_(loading),
        entry_(entry),
        effect_(effect),
        options_(std::move(options)),
        rules_(rules),
        listed_names_(listed_names) {}

  void add(std::string_view written, const std::string& origin) {
    if (const auto file = after_prefix(written, "list:")) return add_list(*file, origin);
    const std::string text(trim(with_plain_spaces(written)));
    if (const auto name = after_prefix(text, "preset:")) return add_preset(*name, origin);
    if (text.find(',') != npos && add_bare_hosts(text, origin)) return;
    add_rule(text, origin);
  }

 private:
  [[noreturn]] static void fail(std::string_view origin, std::string_view message) {
    throw Failure(fmt::format("{}: {}", origin, message));
  }

  void add_rule(std::string_view text, std::string_view origin) {
    auto rule = parse(text, origin);
    if (!rule.options().content) return rules_.push_back(std::move(rule));
    for (const auto& spelling : options_->content->spellings(rule)) rules_.push_back(parse(spelling, origin));
  }

  // Its options come on top of those of the entry that names the preset.
  void add_long_form_of_preset(std::string_view line, const std::string& origin) {
    const auto entry = parse_long_form(line, origin);
    const auto options = std::make_shared<RuleOptions>(options_ != nullptr ? *options_ : RuleOptions());
    options->content.reset();
    const auto& text = read_long_form(loading_, entry, Rule::Effect::allow, *options).string();
    if (effect_ == Rule::Effect::allow)
      return Expander(loading_, entry_, effect_, options, rules_, listed_names_).add_rule(text, origin);
    // A deny rule has no content option, so it denies the whole place.
    const auto rule = Rule::parse(text, effect_).value();
    for (const auto& spelling : options->content ? options->content->spellings(rule) : std::vector{text})
      add_rule(spelling, origin);
  }

  Rule parse(std::string_view text, std::string_view origin) {
    auto rule = Rule::parse(text, effect_, origin, options_);
    if (!rule) {
      fail(origin, text.find(kReplacementCharacter) != npos ? "this line is not UTF-8; save the file as UTF-8"
                                                            : rule.error().message);
    }
    count_rules(loading_, 1, origin);
    if (const auto ecosystem = rule->options().registry) {
      if (loading_.registry_rules.size() == kMaxShortList)
        fail(origin, fmt::format("there are more than {} registries", kMaxShortList));
      loading_.registry_rules.emplace_back(*ecosystem, *rule);
    }
    return std::move(*rule);
  }

  // A comma also joins methods and ports, so it separates only where every piece is a host.
  bool add_bare_hosts(std::string_view text, std::string_view origin) {
    auto pieces = split(text, ',');
    for (auto& piece : pieces) piece = trim(piece);
    std::erase(pieces, "");
    const auto is_host = [](std::string_view piece) { return HostPattern::parse(piece).has_value(); };
    if (!std::all_of(pieces.begin(), pieces.end(), is_host)) {
      if (pieces.size() > 1 && pieces.front().find('.') != npos && pieces.back().find('.') != npos &&
          Rule::parse(pieces.back(), effect_) && Rule::parse(pieces.front(), effect_)) {
        fail(origin,
             "a comma separates only bare hosts; write each rule on its own, and a comma in a path as \"*\"");
      }
      return false;
    }
    for (const auto piece : pieces) add_rule(piece, origin);
    return in_list_ || !pieces.empty();
  }

  void add_preset(std::string_view name, const std::string& origin) {
    auto& used = loading_.policy.presets;
    const auto lower = canonical_preset_name(name);
    auto preset =
        std::find_if(used.begin(), used.end(), [&](const PresetUse& use) { return use.name == lower; });
    if (preset == used.end()) {
      auto& known = loading_.inputs.presets;
      auto expanded = known.contains(lower) ? known[lower] : expand_preset(lower);
      // A profile serves users of several tools, each of whom has only some.
      if (!expanded && expanded.error().code == ENOENT && loading_.is_in_profile)
        expanded = ExpandedPreset{{lower}};
      if (!expanded) fail(origin, expanded.error().message);
      known[lower] = *expanded;
      for (const auto& file : expanded->configuration) loading_.name_file(entry_, file, false);
      for (const auto& rule : expanded->use.rules) loading_.add_to_hash(rule);
      preset = used.insert(used.end(), std::move(expanded->use));
    }
    const auto full_origin = fmt::format("preset:{}, {}", lower, origin);
    for (const auto& rule : preset->rules) {
      rule.starts_with('{') ? add_long_form_of_preset(rule, full_origin) : add_rule(rule, full_origin);
    }
  }

  // "0.0.0.0 ads.example.com tracker.example.com" stands for the names.
  bool add_hosts_line(std::string_view line, std::string_view origin) {
    const auto* space = std::find_if(line.begin(), line.end(), [](char c) { return c == ' ' || c == '\t'; });
    const std::string_view first(line.begin(), space);
    if (space == line.end() || !IpAddress::parse(first.substr(0, first.find('%')))) return false;
    for (const auto name : split_words({space, line.end()})) {
      if (name == first || std::find(kHostsFileNames.begin(), kHostsFileNames.end(), ascii_lower(name)) !=
                               kHostsFileNames.end()) {
        continue;
      }
      if (const auto host = Hostname::parse(name); !host) {
        fail(origin,
             "after an address, a line may have only names, as in a hosts file; " + host.error().message);
      }
      (rules_.empty() ? rules_ : listed_names_).push_back(parse(name, origin));
    }
    return true;
  }

  void add_list(std::string_view file, const std::string& origin) {
    if (in_list_) fail(origin, "a list cannot name another list; name both in the policy");
    const auto path = loading_.name_file(entry_, file, false);
    const auto text =
        entry_.value_of(decode_text(entry_.value_of(loading_.inputs.files.read(path, kMaxListBytes)), path));
    loading_.add_to_hash(text);
    const auto lines = static_cast<std::size_t>(std::count(text.begin(), text.end(), '\n'));
    const bool is_sparse = loading_.inputs.leaves_out_listed_names;
    const auto size_before = rules_.size();
    if (lines > listed_names_.size() && !is_sparse) reserve_more(listed_names_, std::min(lines, kMaxRules));
    in_list_ = true;
    auto line_origin = std::string(file) + ":";
    std::size_t number = 0;
    for (std::string_view rest = text; !rest.empty();) {
      const auto line = without_comment(take_line(rest));
      ++number;
      // The first rule stands for the options of them all.
      const bool is_further_name = rules_.size() > size_before && has_only_name_characters(line);
      if (line.empty() || (is_sparse && is_further_name)) continue;
      line_origin.resize(file.size() + 1);
      line_origin += std::to_string(number);
      if (is_further_name) {
        listed_names_.push_back(parse(line, line_origin));
      } else if (!add_hosts_line(line, line_origin)) {
        add(line, line_origin);
      }
    }
  }

  Loading& loading_;
  const yaml::Node& entry_;
  Rule::Effect effect_;
  std::shared_ptr<const RuleOptions> options_;
  std::vector<Rule>& rules_;
  std::vector<Rule>& listed_names_;
  bool in_list_ = false;
};

std::vector<std::uint16_t> read_record_types(const yaml::Node& list) {
  std::vector<std::uint16_t> types;
  for (const auto& item : short_list(list)) {
    const auto type = parse_dns_type(item.string());
    // RFC 6895 3.1: these ask for whole zones or for every type, with addresses that nothing has checked.
    if (!type || *type == 0 || (*type >= 128 && *type <= 255)) {
      item.fail(fmt::format("\"{}\" is not a type of DNS record; write SRV, TXT, MX or the like",
                            excerpt(item.text)));
    }
    types.push_back(*type);
  }
  return types;
}

void read_query(const yaml::Node& list, RuleOptions& options) {
  for (const auto& item : short_list(list)) {
    options.query.push_back(item.value_of(QueryPattern::parse(item.plain_string())));
    options.query_text += (options.query_text.empty() ? "" : "&") + item.plain_string();
  }
  if (options.query.empty())
    list.fail(R"("query" names no parameter; list some, as in query: [delete], or remove it)");
}

std::vector<yaml::Field> allow_fields(Loading& loading, RuleOptions& options) {
  using yaml::Node;
  static constexpr std::array<std::string_view, 2> kProtocols = {"web", "any"};
  std::vector<yaml::Field> fields = {
      {"addresses", [&](const Node& node) { options.addresses = read_ranges(node); }},
      {"records", [&](const Node& node) { options.records = read_record_types(node); }},
      {"protocol", [&](const Node& node) { options.any_protocol = node.choice(kProtocols) == 1; }},
      {"inspect", [&](const Node& node) { options.inspect = node.boolean(); }},
      {"follow_redirects", [&](const Node& node) { options.follow_redirects = node.boolean(); }},
      {"registry",
       [&](const Node& node) { options.registry = static_cast<Ecosystem>(node.choice(kEcosystemNames)); }},
      {"limits", [&](const Node& node) { node.read(traffic_limit_fields(options.limits)); }},
  };
  for (const auto& protocol : content_protocols()) {
    fields.push_back(
        {protocol.key, [&](const Node& node) {
           if (options.content) {
             node.fail(fmt::format(
                 R"(a rule cannot have both "{}" and "{}"; write one rule for each, with its own path)",
                 options.content->protocol(), protocol.key));
           }
           options.content = protocol.read(loading, node);
           options.limits.tokens = options.content->token_limit();
         }});
  }
  return fields;
}

std::vector<yaml::Field> deny_fields(RuleOptions& options) {
  return {{"except", [&](const yaml::Node& node) { options.except = read_host_patterns(node); }}};
}

// Gives the entry's `rule`.
const yaml::Node& read_long_form(Loading& loading, const yaml::Node& entry, Rule::Effect effect,
                                 RuleOptions& options) {
  const auto* rule = entry.find("rule");
  const auto begins_rule = [](std::string_view key) {
    return key == "preset" || key == "list" || key.find('.') != npos;
  };
  if (rule == nullptr && entry.children.size() == 1 && begins_rule(entry.children[0].key)) {
    entry.fail(fmt::format(
        "YAML reads \"{}: \" as a key; remove the space after the colon, or start with \"rule: \"",
        excerpt(entry.children[0].key)));
  }
  for (const auto& protocol : content_protocols()) {
    if (const auto* option = effect == Rule::Effect::deny ? entry.find(protocol.key) : nullptr)
      option->fail(fmt::format(
          R"(a deny rule cannot have "{}"; put it on an allow rule, which then refuses all that it does not list)",
          protocol.key));
  }
  auto fields = effect == Rule::Effect::allow ? allow_fields(loading, options) : deny_fields(options);
  fields.push_back({"query", [&](const yaml::Node& node) { read_query(node, options); }});
  fields.insert(fields.begin(), {"rule", [](const yaml::Node&) {}});
  entry.read(fields);
  if (rule == nullptr) entry.fail("this entry needs a \"rule\" key, such as rule: example.com");
  // The gate cannot follow a redirect that it does not see.
  options.inspect |= options.follow_redirects;
  return *rule;
}

void expand(Loading& loading, const yaml::Node& entry, Rule::Effect effect, std::vector<Rule>& rules,
            std::vector<Rule>& listed_names) {
  if (entry.kind == yaml::Node::Kind::scalar && trim(entry.text).starts_with('{'))
    return expand(loading, parse_long_form(entry.string(), entry.origin()), effect, rules, listed_names);
  std::shared_ptr<RuleOptions> options;
  const auto* text = &entry;
  if (entry.kind == yaml::Node::Kind::map) {
    options = std::make_shared<RuleOptions>();
    text = &read_long_form(loading, entry, effect, *options);
    if (options->limits.any()) {
      const auto key = loading.client_name + "\n" + text->string();
      options->account = fmt::format("{}\n{}", key, loading.limited_rules[key]++);
    }
  }
  Expander(loading, *text, effect, std::move(options), rules, listed_names)
      .add(trim(text->string()), text->origin());
}

// Equal for two entries that say the same, wherever they stand.
std::string fingerprint(const yaml::Node& node) {
  auto text = fmt::format("{}:{}{}:{}(", node.key.size(), node.key, node.text.size(), node.text);
  for (const auto& child : node.children) text += fingerprint(child);
  return text + ")";
}

}  // namespace

void read_rule_entry(Loading& loading, const yaml::Node& entry, Rule::Effect effect,
                     std::vector<Rule>& rules) {
  expand(loading, entry, effect, rules, rules);
}

void read_rule_entry(Loading& loading, const yaml::Node& entry, Rule::Effect effect, std::vector<Rule>& rules,
                     std::vector<std::shared_ptr<const RuleSet>>& shared) {
  const auto* text = entry.kind == yaml::Node::Kind::map ? entry.find("rule") : &entry;
  if (loading.client_name.empty() || text == nullptr || !after_prefix(trim(text->text), "list:"))
    return read_rule_entry(loading, entry, effect, rules);
  const auto key = loading.folder + fingerprint(entry);
  SharedList list;
  if (const auto known = loading.shared_lists.find(key); known != loading.shared_lists.end()) {
    list = known->second;
    loading.digests += list.digests;
    count_rules(loading, list.others.size(), entry.origin());
  } else {
    const auto hashed = loading.digests.size();
    std::vector<Rule> names;
    expand(loading, entry, effect, list.others, names);
    list.names = std::make_shared<const RuleSet>(std::move(names));
    list.digests = loading.digests.substr(hashed);
    // A rule's budget is each client's own.
    if (list.others.empty() || list.others.front().options().account.empty())
      loading.shared_lists[key] = list;
  }
  rules.insert(rules.end(), list.others.begin(), list.others.end());
  shared.push_back(list.names);
}

}  // namespace weir::policy
