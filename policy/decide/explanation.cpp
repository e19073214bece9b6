#include "policy/decide/explanation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "policy/content/content_rule.hpp"
#include "policy/content/git_rule.hpp"
#include "policy/content/lifting.hpp"
#include "policy/decide/rule_matcher.hpp"

namespace weir::policy {
namespace {

constexpr std::string_view kAllowInPolicy = "in the policy, allow ";

std::string address_flags(const IpAddress& address, std::uint16_t port) {
  std::string flags;
  auto layers = embedded_addresses(address);
  layers.push_back(address);
  for (const auto& layer : layers) flags += (flags.empty() ? "" : " ") + allow_flag(host_rule(layer, port));
  return flags;
}

// The box chooses the request, and so must not get advice that takes a content rule out of force.
bool is_safe_advice(const Verdict& verdict, const Destination& destination, const std::string& text) {
  const auto rule = Rule::parse(text, Rule::Effect::allow);
  return rule && RuleMatcher(destination).allowed_by(*rule).all() &&
         (verdict.client == nullptr || !would_lift_a_content_rule(*verdict.client, *rule));
}

std::string hint_for_request(const Verdict& verdict, const Destination& destination) {
  const auto rule = request_rule(destination);
  if (verdict.client == nullptr || !destination.request) return allow_flag(rule);
  if (const auto git = git_rule_for(*verdict.client, destination); !git.empty()) return allow_flag(git);
  // GraphQL can come with any method.
  const Destination as_post{destination.host, destination.port, Request{"POST", destination.request->path}};
  const bool is_graphql =
      verdict.content_applies && content_protocol_of(verdict.client->decide(as_post)) == "graphql";
  for (const auto* anchor : {"", "$", "/$"}) {
    if (!is_graphql && is_safe_advice(verdict, destination, rule + anchor)) return allow_flag(rule + anchor);
  }
  return "send it in the form that the host's content rule reads; a rule for this form would lift that one";
}

std::string hint_for(const Verdict& verdict, const Destination& destination) {
  if (verdict.detail == kOfflineDetail) return "leave offline mode, which overrides every rule";
  if (verdict.detail == kOwnListenerDetail) return {};
  const auto rule = host_rule(destination.host, destination.port);
  switch (verdict.reason) {
    case Reason::not_allowed:
      return allow_flag(rule);
    case Reason::port:
      // A bare name stands for both of the web's ports, and the other one may have a content rule.
      return allow_flag(is_safe_advice(verdict, destination, rule)
                            ? rule
                            : rule_text(destination.host, std::span(&destination.port, 1)));
    case Reason::method:
    case Reason::path:
      return hint_for_request(verdict, destination);
    case Reason::ambiguous_path:
      return verdict.detail.empty() ? hint_for_request(verdict, destination) : "send the path without \"..\"";
    case Reason::deny_rule:
      if (verdict.rule != nullptr && verdict.rule->origin() == kDeniedLive)
        return "weir ctl remove " + shell_word(verdict.rule->text());
      return fmt::format("remove the deny rule {}", verdict.rule_label());
    case Reason::private_address: {
      const auto* address = verdict.address ? &*verdict.address : destination.host.address();
      if (address == nullptr) return {};
      return address_flags(*address, verdict.mirror != nullptr ? verdict.mirror->url.port : destination.port);
    }
    case Reason::no_ca:
      return "run \"weir ca init\", and set tls.ca in the policy";
    case Reason::protocol:
      if (verdict.detail == kInspectedDetail)
        return "remove the credentials, methods, paths and \"inspect\" that apply to this host and port";
      if (!verdict.detail.empty()) return {};
      return fmt::format("{}{{rule: \"{}\", protocol: any}}", kAllowInPolicy,
                         rule_text(destination.host, std::span(&destination.port, 1)));
    case Reason::unauthenticated:
      if (verdict.detail == kNoClientForClaims || verdict.detail == kManyClientsForClaims)
        return "give exactly one client \"claims\" that match it; the gate's log has the token's";
      if (verdict.detail == kNoIssuerKeys) return "mend what the gate's warning about the issuer names";
      if (verdict.detail == "the password is not a token")
        return "send the whole token as the proxy password; SOCKS5 can carry only 255 bytes of one";
      if (verdict.detail.starts_with("the token") && verdict.detail.find("subject") == npos)
        return R"(send a valid token whose issuer, audience and key are under "tokens" in the policy)";
      return "name the client under \"clients\" in the policy";
    case Reason::token_expired:
      return R"(get a new token from "weir token issue", or from the job's platform; if its tokens )"
             R"(end too soon, set "expiry_leeway" in its entry of tokens.oidc)";
    case Reason::token_revoked:
      return "get a new token from \"weir token issue\", or from the job's platform";
    case Reason::token_scope:
      return "issue a token with " + allow_flag(request_rule(destination));
    case Reason::quarantined:
      return verdict.detail.empty() ? "weir ctl release CLIENT" : "weir ctl release";
    case Reason::store_unavailable:
      return std::string(kStoreHint);
    case Reason::budget:
      return "raise the limit with --limit or under \"limits\"";
    default:
      return {};
  }
}

// A rule's label does not show its `query`.
std::string why_by_query(const Verdict& verdict, const Destination& destination) {
  if (verdict.rule == nullptr || verdict.rule->options().query.empty() || !destination.request) return {};
  const auto& query = verdict.rule->options().query_text;
  const auto parameters = fmt::format("{}", fmt::join(split(query, '&'), " or "));
  if (verdict.reason == Reason::deny_rule) return "a deny rule matches it, for the parameter " + parameters;
  if (verdict.reason != Reason::path || !RuleMatcher(destination).may_reach(*verdict.rule)) return {};
  return "this path is allowed only with the parameter " + parameters;
}

std::string why_of(const Verdict& verdict, const Destination& destination) {
  if (!verdict.detail.empty()) return std::string(verdict.detail);
  if (auto why = verdict.address ? "" : why_by_query(verdict, destination); !why.empty()) return why;
  if (verdict.address && verdict.reason == Reason::private_address) {
    return fmt::format("{} is a private address that no rule opens", verdict.address->to_string());
  }
  if (!verdict.address) return std::string(describe(verdict.reason));
  return fmt::format(
      "it leads to {}, and {}", verdict.address->to_string(),
      verdict.reason == Reason::deny_rule ? "a deny rule matches that" : describe(verdict.reason));
}

}  // namespace

std::string rule_text(const Host& host, std::span<const std::uint16_t> ports) {
  auto text = host.to_url_host();
  // Without its dot, "list:8080" would name a file.
  if (text == "list" || text == "preset") text += '.';
  for (std::size_t i = 0; i < ports.size(); ++i) text += (i == 0 ? ":" : ",") + std::to_string(ports[i]);
  return text;
}

std::string host_rule(const Host& host, std::uint16_t port) {
  const bool implied = host.name() != nullptr && (port == 80 || port == 443);
  return rule_text(host, std::span(&port, implied ? 0 : 1));
}

std::string request_rule(const Destination& destination) {
  constexpr std::size_t kMaxPath = 200;
  auto rule = host_rule(destination.host, destination.port);
  if (!destination.request) return rule;
  const auto method = destination.request->method;
  if (method.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ") != std::string_view::npos) return rule;
  auto path = destination.request->path.substr(0, destination.request->path.find('?'));
  const auto* unfit = std::find_if(path.begin(), path.end(), [](char c) {
    return c <= ' ' || c >= 0x7f || c == '*' || c == '\'' || c == '\\' || c == '#' || c == ',' || c == '$';
  });
  if (const auto end = std::min<std::size_t>(unfit - path.begin(), kMaxPath); end < path.size()) {
    path = path.substr(0, path.rfind('/', end));
  }
  if (!path.starts_with('/') || path == "/") path = {};
  // A rule with a path must match every reading of this one. Failing that, the method still narrows it.
  for (const auto tried : {path, std::string_view()}) {
    auto narrow = fmt::format("{} {}{}", method, rule, tried);
    const auto parsed = Rule::parse(narrow, Rule::Effect::allow);
    if (parsed && RuleMatcher(destination).allowed_by(*parsed).all()) return narrow;
  }
  return rule;
}

std::string shell_word(std::string_view text) {
  constexpr std::string_view kSafe =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.,:/@%+=";
  if (text.find_first_not_of(kSafe) == npos) return std::string(text);
  std::string word = "'";
  for (const char c : text) c == '\'' ? word += R"('\'')" : word += c;
  return word + "'";
}

// A hint is pasted into a shell, and its path came from the box.
std::string allow_flag(std::string_view rule) {
  return (rule.starts_with('-') ? "--allow=" : "--allow ") + shell_word(rule);
}

std::string live_command(std::string_view hint, std::string_view gate_flags, std::string_view client) {
  static constexpr std::string_view kFlag = "--allow ";
  if (gate_flags.empty()) return {};
  if (hint.starts_with("weir ctl remove ")) return fmt::format("{} {}", hint, gate_flags);
  if (hint.starts_with(kAllowInPolicy))
    return live_command(allow_flag(hint.substr(kAllowInPolicy.size())), gate_flags, client);
  if (!hint.starts_with("--allow")) return {};
  if (hint.ends_with(kOtherPortsNote)) hint.remove_suffix(kOtherPortsNote.size());
  std::string rules(hint.substr(kFlag.size()));
  // Only addresses come several at a time, and what is quoted came from the box.
  for (auto at = rules.find(kFlag); at != npos && rules.find('{') == npos; at = rules.find(kFlag, at))
    rules.erase(at, kFlag.size());
  const auto flags = std::string(gate_flags) + (client.empty() ? "" : " --client " + shell_word(client));
  return hint.starts_with(kFlag) ? fmt::format("weir ctl allow {} {}", rules, flags)
                                 : fmt::format("weir ctl allow {} -- {}", flags, rules);
}

std::string hint_for_program(std::string hint, std::string_view program) {
  struct Row {
    std::string_view program, port;
  };
  static constexpr std::array kPorts = {
      Row{"ssh", "22"},       Row{"ssh-keyscan", "22"}, Row{"dbclient", "22"},  Row{"psql", "5432"},
      Row{"pg_dump", "5432"}, Row{"mysql", "3306"},     Row{"mariadb", "3306"}, Row{"redis-cli", "6379"},
  };
  const auto* row = std::ranges::find(kPorts, program.substr(program.rfind('/') + 1), &Row::program);
  if (row == kPorts.end() || !hint.starts_with("--allow")) return hint;
  if (hint.ends_with(kOtherPortsNote)) hint.resize(hint.size() - kOtherPortsNote.size());
  return hint.insert(hint.size() - (hint.ends_with('\'') ? 1 : 0), fmt::format(":{}", row->port));
}

Explanation explain(const Verdict& verdict, const Destination& destination) {
  if (verdict.content_denial) return verdict.content_denial->explanation;
  return {why_of(verdict, destination), hint_for(verdict, destination)};
}

Explanation explain(const Verdict& verdict, const Hostname& name) {
  auto explanation = explain(verdict, Destination{name, 443});
  if (verdict.reason == Reason::private_address && verdict.address) {
    explanation.hint = allow_flag(rule_text(*verdict.address)).append(kOtherPortsNote);
  }
  return explanation;
}

}  // namespace weir::policy
