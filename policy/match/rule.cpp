#include "policy/match/rule.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/phrases.hpp"
#include "base/text.hpp"
#include "policy/match/path.hpp"

namespace weir::policy {

struct Rule::Scope {
  std::vector<PortRange> ports;
  std::vector<std::string> methods;
  std::optional<PathPattern> path;
};

namespace {

constexpr PortRange kEveryPort{1, 65535};

constexpr std::array<std::string_view, 8> kUsualMethods = {"GET",   "HEAD",    "POST",  "PUT",
                                                           "PATCH", "OPTIONS", "TRACE", "DELETE"};

struct Scheme {
  std::string_view name, port;
};
constexpr std::array kSchemes = {Scheme{"https", "443"}, Scheme{"http", "80"}, Scheme{"wss", "443"},
                                 Scheme{"ws", "80"},     Scheme{"ssh", "22"},  Scheme{"git", "9418"}};

bool is_digits(std::string_view text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), [](char c) { return c >= '0' && c <= '9'; });
}

// The pieces of a rule, still as text.
struct Parts {
  std::string_view methods, host;
  std::optional<std::string_view> ports;
  std::string_view path;
};

// Cuts the methods off the front. A space after a comma stays within its list.
std::string_view take_methods(std::string_view& text) {
  for (std::size_t at = 1; at < text.size() && text[at] != ':' && text[at] != '/'; ++at) {
    if (text[at] != ' ' && text[at] != '\t') continue;
    const auto before = trim(text.substr(0, at));
    const auto after = trim(text.substr(at));
    if (before.ends_with(',') || after.starts_with(',')) continue;
    text = after;
    return before;
  }
  return {};
}

// Where the host ends. Digits after an address's "/" are a prefix length, and so part of the host.
std::size_t host_size(std::string_view text) {
  const auto before_slash = text.substr(0, text.find('/'));
  auto size =
      std::min(before_slash.find(':', text.starts_with('[') ? text.find(']') : 0), before_slash.size());
  if (size < before_slash.size() && IpAddress::parse(before_slash)) size = before_slash.size();
  if (size == text.size() || text[size] != '/') return size;
  const auto rest = text.substr(size + 1);
  const auto length = rest.substr(0, rest.find_first_of(":/"));
  return is_digits(length) && AddressRange::parse(text.substr(0, size)) ? size + 1 + length.size() : size;
}

Result<Parts> split_rule(std::string_view text) {
  Parts parts;
  parts.methods = take_methods(text);
  std::size_t size = 0;
  if (const auto slash = text.find('/'); slash != npos && slash > 0 && text.substr(slash - 1, 3) == "://") {
    const auto name = text.substr(0, slash - 1);
    const auto* scheme = std::find_if(kSchemes.begin(), kSchemes.end(), [&](const Scheme& row) {
      return equals_ignoring_case(row.name, name);
    });
    if (scheme == kSchemes.end()) {
      return Error{fmt::format("the port of \"{}://\" is not known; write HOST:PORT", excerpt(name))};
    }
    parts.ports = scheme->port;
    text.remove_prefix(slash + 2);
    size = host_size(text.substr(0, text.find('/')));
  } else {
    size = host_size(text);
  }
  // Not quoted, as it may hold a password.
  if (text.substr(0, text.find('/')).find('@') != npos) {
    return Error{"a rule must not hold a user name or password; write only the host"};
  }
  parts.host = text.substr(0, size);
  text.remove_prefix(size);
  const auto slash = std::min(text.find('/'), text.size());
  if (text.starts_with(':')) parts.ports = text.substr(1, slash - 1);
  parts.path = text.substr(slash);
  return parts;
}

Result<std::vector<std::string>> parse_methods(std::string_view text) {
  std::vector<std::string> methods;
  if (text.empty() || text == "*") return methods;
  for (auto word : split(text, ',')) {
    word = trim(word);
    const auto* usual =
        std::find_if(kUsualMethods.begin(), kUsualMethods.end(),
                     [&](std::string_view method) { return equals_ignoring_case(method, word); });
    if (word == "CONNECT") return Error{"a tunnel is not judged by method; write the host without CONNECT"};
    const bool capitals =
        word.size() > 1 && word[0] != '-' && word.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ-_") == npos;
    if (word.find('.') != npos) {
      return Error{fmt::format(
          R"(more follows the host "{}"; write one rule at a time, and in YAML begin each line with "- ")",
          excerpt(word))};
    }
    if (usual == kUsualMethods.end() && !capitals) {
      return Error{
          fmt::format("\"{}\" is not a method; write one rule at a time, as [METHODS ]HOST[:PORTS][/PATH]",
                      excerpt(word))};
    }
    methods.emplace_back(usual != kUsualMethods.end() ? *usual : word);
  }
  return methods;
}

Result<std::vector<PortRange>> parse_ports(std::string_view text) {
  std::vector<PortRange> ranges;
  for (auto piece : split(text, ',')) {
    piece = trim(piece);
    const auto dash = piece.find('-');
    const auto first = piece == "*" ? kEveryPort.first : parse_port(piece.substr(0, dash));
    const auto last = piece == "*"   ? kEveryPort.last
                      : dash == npos ? first
                                     : parse_port(piece.substr(dash + 1));
    if (!first || !last || *first > *last) {
      return Error{fmt::format(
          "\"{}\" is not a list of ports from 1 to 65535; write 443, 22,443, 5000-5010 or *", excerpt(text))};
    }
    ranges.push_back({*first, *last});
  }
  std::sort(ranges.begin(), ranges.end(), [](PortRange a, PortRange b) { return a.first < b.first; });
  std::vector<PortRange> merged;
  for (const auto range : ranges) {
    if (merged.empty() || range.first > merged.back().last + 1) merged.push_back(range);
    merged.back().last = std::max(merged.back().last, range.last);
  }
  return merged;
}

// Slips that would otherwise load as some other rule.
Result<> check_for_slips(const Parts& parts) {
  // YAML cuts [GET,HEAD example.com:22,443] at each comma.
  if (is_digits(parts.host) ||
      std::find(kUsualMethods.begin(), kUsualMethods.end(), parts.host) != kUsualMethods.end()) {
    return Error{fmt::format("\"{}\" is not a host; within [ ], put quotes around a rule that has a comma",
                             excerpt(parts.host))};
  }
  // ::1:8080 is an address, and also what people type for port 8080 of ::1.
  const auto colon = parts.host.rfind(':');
  if (colon != npos && !parts.host.starts_with('[') && parts.host.find('/') == npos &&
      is_digits(parts.host.substr(colon + 1)) && IpAddress::parse(parts.host.substr(0, colon))) {
    return Error{fmt::format("\"{0}\" is ambiguous; write [{1}]{2} for a port, or [{0}]", parts.host,
                             parts.host.substr(0, colon), parts.host.substr(colon))};
  }
  if (parts.ports && parts.ports->find(':') != npos && !parts.host.starts_with('[')) {
    return Error{"a rule has one \":\", before its ports; IPv6 needs brackets, as in [2001:db8::1]:443"};
  }
  return {};
}

}  // namespace

Result<Rule> Rule::parse(std::string_view text, Effect effect, std::string_view origin,
                         std::shared_ptr<const RuleOptions> options) {
  text = trim(text);
  if (text.empty()) return Error{"a rule is empty; write a host, such as example.com"};
  if (text.size() > kMaxLength) return Error{fmt::format("a rule is longer than {} bytes", kMaxLength)};
  const auto rule_for = [&](HostPattern&& host) {
    Rule rule;
    rule.label_.reserve(text.size() + origin.size() + 3);
    rule.label_ = text;
    if (!origin.empty()) rule.label_.append(" (").append(origin).append(")");
    rule.text_size_ = static_cast<std::uint16_t>(text.size());
    rule.host_ = std::move(host);
    rule.effect_ = effect;
    rule.options_ = std::move(options);
    return rule;
  };
  // Nearly every line of a long list.
  if (text.back() >= 'a' && has_only_name_characters(text)) {
    auto host = HostPattern::parse(text);
    if (!host) return host.error();
    return rule_for(std::move(*host));
  }
  const auto parts = split_rule(text);
  if (!parts) return parts.error();
  if (const auto checked = check_for_slips(*parts); !checked) return checked.error();

  Scope scope;
  auto methods = parse_methods(parts->methods);
  if (!methods) return methods.error();
  scope.methods = std::move(*methods);
  auto host = HostPattern::parse(parts->host);
  if (!host) return host.error();
  if (parts->ports) {
    auto ports = parse_ports(*parts->ports);
    if (!ports) return ports.error();
    scope.ports = std::move(*ports);
  }
  if (!parts->path.empty()) {
    auto path = PathPattern::parse(parts->path);
    if (!path) return path.error();
    if (!path->matches_everything()) scope.path = std::move(*path);
  }

  auto rule = rule_for(std::move(*host));
  if (!scope.ports.empty() || !scope.methods.empty() || scope.path) {
    rule.scope_ = std::make_shared<const Scope>(std::move(scope));
  }
  return rule;
}

std::string_view Rule::origin() const {
  if (label_.size() == text_size_) return {};
  return std::string_view(label_).substr(text_size_ + 2, label_.size() - text_size_ - 3);
}

const std::vector<PortRange>& Rule::ports() const {
  static const std::vector<PortRange> kWeb = {{80, 80}, {443, 443}};
  static const std::vector<PortRange> kAll = {kEveryPort};
  if (scope_ == nullptr) return effect_ == Effect::deny && !has_conditions() ? kAll : kWeb;
  return scope_->ports.empty() ? kWeb : scope_->ports;
}

bool Rule::covers_port(std::uint16_t port) const {
  const auto& ranges = ports();
  return std::any_of(ranges.begin(), ranges.end(),
                     [&](PortRange range) { return range.first <= port && port <= range.last; });
}

bool Rule::covers_every_port() const {
  return ports().front().first == kEveryPort.first && ports().front().last == kEveryPort.last;
}

const std::vector<std::string>& Rule::methods() const {
  static const std::vector<std::string> kAny;
  const Scope* scope = scope_.get();
  return scope != nullptr ? scope->methods : kAny;
}

const PathPattern* Rule::path() const {
  return scope_ != nullptr && scope_->path ? &*scope_->path : nullptr;
}

const RuleOptions& Rule::options() const {
  static const RuleOptions kNone;
  return options_ != nullptr ? *options_ : kNone;
}

}  // namespace weir::policy
