#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/phrases.hpp"
#include "base/text.hpp"
#include "policy/file/loading.hpp"
#include "policy/google.hpp"
#include "policy/match/query.hpp"

namespace weir::policy {
namespace {

using yaml::Node;

// A shorter placeholder would turn up in honest traffic, and be taken for misuse.
constexpr std::size_t kMinPlaceholder = 6;
constexpr std::size_t kMaxPlaceholder = 512;

constexpr std::array<std::string_view, 11> kUsualFields = {
    "authorization",
    "x-api-key",
    "api-key",
    "apikey",
    "x-goog-api-key",
    "x-auth-token",
    "x-api-token",
    "x-access-token",
    "private-token",
    "x-vault-token",
    "ocp-apim-subscription-key",
};

// They frame or route a message, or end at the gate.
constexpr std::array<std::string_view, 10> kReservedFields = {
    "host", "content-length", "transfer-encoding", "connection",          "upgrade",
    "te",   "trailer",        "keep-alive",        "proxy-authorization", "proxy-connection",
};

// RFC 9110 5.6.2.
bool is_token(std::string_view lower) {
  return !lower.empty() &&
         lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789!#$%&'*+-.^_`|~") == npos;
}

std::string read_field_name(const Node& where, std::string_view name) {
  auto lower = ascii_lower(name);
  if (!is_token(lower)) where.fail("a header's name is needed here, such as X-Api-Key");
  if (std::find(kReservedFields.begin(), kReservedFields.end(), lower) != kReservedFields.end()) {
    where.fail(fmt::format("a credential cannot go in the {} header, which the gate itself sets", name));
  }
  return lower;
}

// No message quotes the text: someone may have put the secret where the "{}" belongs.
Credential::Header read_header(const Node& node) {
  const auto plain = node.plain_string();
  const std::string_view text = plain;
  const auto colon = text.find(':');
  const auto value = colon == npos ? std::string_view() : trim(text.substr(colon + 1));
  const auto slot = value.find("{}");
  if (slot == npos || slot != value.rfind("{}") ||
      std::any_of(value.begin(), value.end(), [](unsigned char c) { return c < ' ' || c == 0x7f; })) {
    node.fail(R"("header" is one line with one {} where the secret goes, like "Authorization: Bearer {}")");
  }
  const auto name = trim(text.substr(0, colon));
  read_field_name(node, name);
  return {std::string(name), std::string(value.substr(0, slot)), std::string(value.substr(slot + 2))};
}

std::string read_placeholder(const Node& node) {
  const auto& text = node.string();
  const auto fits = [](char c) { return c > ' ' && c < 0x7f; };
  if (text.size() < kMinPlaceholder || text.size() > kMaxPlaceholder ||
      !std::all_of(text.begin(), text.end(), fits)) {
    node.fail(fmt::format("a placeholder is {} to {} ASCII characters, without spaces", kMinPlaceholder,
                          kMaxPlaceholder));
  }
  return text;
}

Credential::Source read_source(Loading& loading, const Node& map) {
  using Kind = Credential::Source::Kind;
  Credential::Source source;
  int kinds = 0;
  const auto set = [&](Kind kind, std::string name) {
    source.kind = kind;
    source.name = std::move(name);
    ++kinds;
  };
  map.read({
      {"env", [&](const Node& node) { set(Kind::env, read_variable_name(node, node.string())); }},
      {"file", [&](const Node& node) { set(Kind::file, loading.name_file(node, node.string(), true)); }},
      {"command",
       [&](const Node& node) {
         set(Kind::command, {});
         source.command = loading.read_command(node);
       }},
      {"refresh", [&](const Node& node) { source.refresh = read_duration(node); }},
      {"field",
       [&](const Node& node) {
         source.field = node.string();
         if (source.field.empty()) node.fail("\"field\" is a path of keys, such as auth.token");
       }},
  });
  if (kinds != 1) map.fail(R"("from" takes exactly one of "env", "file" and "command")");
  if (source.refresh && source.kind == Kind::env) map.fail("a variable never changes; remove \"refresh\"");
  return source;
}

// The keys that only some kinds have, in the order of Credential::Kind.
struct KindKeys {
  std::string_view name, needs, takes, variable;
};
constexpr auto kKinds = std::to_array<KindKeys>({
    {"static", "", "from swap_in header"},
    {"aws", "", "from", "AWS_ACCESS_KEY_ID"},
    {"oauth2", "from token_url client_id", "scope audience swap_in header"},
    {"google", "from", "scope token_url", "GOOGLE_APPLICATION_CREDENTIALS"},
    {"github-app", "from app_id repositories permissions", "api_url swap_in header"},
    {"login", "token_url", "swap_in"},
});
constexpr std::string_view kKeysOfEveryKind = "name kind for expires placeholder exclusive";

Credential::Kind read_kind(const Node& node) {
  std::array<std::string_view, kKinds.size()> names;
  std::ranges::transform(kKinds, names.begin(), &KindKeys::name);
  return static_cast<Credential::Kind>(node.choice(names));
}

void check_keys_of_kind(const Node& entry, const KindKeys& kind) {
  for (const auto key : split(kind.needs, ' ')) {
    if (!key.empty() && entry.find(key) == nullptr)
      entry.fail(fmt::format(R"(a credential of the kind {} needs "{}")", kind.name, key));
  }
  const auto keys = fmt::format(" {} {} {} ", kKeysOfEveryKind, kind.needs, kind.takes);
  for (const auto& given : entry.entries()) {
    if (keys.find(" " + given.key + " ") == npos)
      given.fail(fmt::format(R"(a credential of the kind {} has no "{}"; remove it, or set "kind")",
                             kind.name, given.key));
  }
}

// No message quotes the URL, which may hold a secret.
std::string read_identifier(const Node& node) {
  const auto fits = [](char c) { return c >= ' ' && c < 0x7f; };
  if (node.string().empty() || !std::ranges::all_of(node.string(), fits))
    node.fail(fmt::format(R"("{}" must be one line of ASCII)", node.key));
  return node.string();
}

void read_repositories(const Node& list, std::vector<std::string>& repositories) {
  for (const auto& node : short_list(list)) {
    const auto lower = ascii_lower(node.string());
    const auto parts = split(lower, '/');
    const auto is_name = [](std::string_view part) {
      return part.find_first_not_of('.') != npos &&
             part.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == npos;
    };
    if (parts.size() != 2 || !std::ranges::all_of(parts, is_name))
      node.fail("write a repository as OWNER/NAME");
    if (!repositories.empty() && !ascii_lower(repositories.front()).starts_with(std::string(parts[0]) + "/"))
      node.fail("a token is for the repositories of one owner; add a credential for each owner");
    repositories.push_back(node.string());
  }
  if (repositories.empty()) list.fail("name at least one repository, or the token would be for all of them");
}

void read_permissions(const Node& map, Credential& credential) {
  constexpr std::array<std::string_view, 3> kLevels = {"read", "write", "admin"};
  for (const auto& node : map.entries())
    credential.permissions.emplace_back(node.key, kLevels.at(node.choice(kLevels)));
  if (credential.permissions.empty())
    map.fail(
        "name at least one permission, such as \"contents: read\", or the token would have all of the app's");
}

void read_swap_in(const Node& names, Credential& credential) {
  constexpr std::string_view kQuery = "query:";
  if (names.items().empty()) names.fail("\"swap_in\" names no place; remove it to have the usual ones");
  for (const auto& name : short_list(names)) {
    const auto& text = name.string();
    if (text == "path") {
      credential.swap_in_path = true;
    } else if (text.starts_with(kQuery)) {
      if (!is_plain_parameter_name(text.substr(kQuery.size())))
        name.fail("write query:NAME, where NAME is up to 64 letters, digits and characters of -._~$[]");
      credential.swap_in_query.push_back(text.substr(kQuery.size()));
    } else {
      credential.swap_in.push_back(read_field_name(name, text));
    }
  }
}

// Fills in what follows from the kind.
void complete(Loading& loading, const Node& entry, Credential& credential) {
  using Kind = Credential::Kind;
  const auto& kind = kKinds.at(static_cast<std::size_t>(credential.kind));
  check_keys_of_kind(entry, kind);
  if (credential.name.empty()) credential.name = kind.variable;
  if (credential.name.empty())
    entry.fail("a credential needs a \"name\": the variable that holds its placeholder");
  if (credential.kind != Kind::fixed && entry.find("from") == nullptr)
    credential.from.kind = Credential::Source::Kind::none;
  if (credential.kind == Kind::github_app && !credential.api_url)
    credential.api_url = *Url::parse("https://api.github.com");
  for (const auto* key : {"placeholder", "exclusive"}) {
    if (const auto* given = entry.find(key); given != nullptr && credential.kind == Kind::login)
      given->fail(fmt::format(R"(a tool that logs in gets tokens of its own; remove "{}")", key));
  }
  if (credential.kind == Kind::google && credential.exclusive)
    entry.fail(R"(Google's SDKs sign tokens of their own, which "exclusive" would refuse; remove it)");
  // The tool's own requests to its token endpoint must reach the provider too.
  if ((credential.kind == Kind::login || credential.kind == Kind::google) && !credential.scope.empty()) {
    auto rule = *entry.find(credential.token_url ? "token_url" : "kind");
    const auto url = credential.token_url.value_or(*Url::parse(kGoogleTokenUrl));
    rule.text = url.host.with_port(url.port) + url.path.substr(0, url.path.find('?'));
    read_rule_entry(loading, rule, Rule::Effect::allow, credential.scope);
    rule.text = kOlderGoogleTokenRule;
    if (credential.kind == Kind::google)
      read_rule_entry(loading, rule, Rule::Effect::allow, credential.scope);
  }
}

void enrol(Loading& loading, const Node& where, Credential credential, Client& client) {
  if (credential.scope.empty()) where.fail("a credential needs \"for\": the hosts that it may be sent to");
  if (credential.scope.size() > kMaxShortList)
    where.fail(fmt::format("\"for\" has more than {} rules", kMaxShortList));
  for (const auto& lower : loading.lower_credentials) {
    if (lower->name != credential.name) continue;
    std::erase(client.credentials, lower);
    std::erase(loading.policy.credentials, lower);
  }
  if (client.credentials.size() == kMaxCredentials) {
    where.fail(fmt::format("a client may have at most {} credentials", kMaxCredentials));
  }
  if (credential.from.kind == Credential::Source::Kind::env && credential.from.name.empty()) {
    credential.from.name = credential.name;
  }
  if (credential.kind != Credential::Kind::aws && credential.swap_in.empty() &&
      credential.swap_in_query.empty() && !credential.swap_in_path)
    credential.swap_in.assign(kUsualFields.begin(), kUsualFields.end());
  if (credential.header) {
    auto name = ascii_lower(credential.header->name);
    if (std::find(credential.swap_in.begin(), credential.swap_in.end(), name) == credential.swap_in.end()) {
      credential.swap_in.push_back(std::move(name));
    }
  }
  // Basic authentication splits at ":".
  if (credential.placeholder.value_or("").find(':') != npos && !credential.swap_in.empty())
    where.fail(R"(a placeholder may hold ":" only if "swap_in" names nothing but the path and parameters)");
  if (credential.exclusive && credential.swap_in_path) {
    where.fail(R"("exclusive" cannot tell someone else's key in a path; choose a "placeholder", )"
               "and allow only the paths that hold it");
  }
  credential.origin = where.origin();
  client.credentials.push_back(std::make_shared<const Credential>(std::move(credential)));
  loading.policy.credentials.push_back(client.credentials.back());
}

// "a.example:22,443,GET,HEAD b.example" is two rules.
std::vector<std::string> split_rules(std::string_view text) {
  std::vector<std::string> rules;
  bool in_methods = false;
  for (const auto piece : split(text, ',')) {
    const bool is_ports = !rules.empty() && parse_port(piece.substr(0, piece.find_first_of("-/")));
    if (in_methods || is_ports) {
      rules.back().append(",").append(piece);
    } else {
      rules.emplace_back(piece);
    }
    in_methods = !piece.empty() && piece.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ") == npos;
  }
  return rules;
}

}  // namespace

std::string_view to_string(Credential::Kind kind) {
  return kKinds.at(static_cast<std::size_t>(kind)).name;
}

void read_credentials(Loading& loading, const Node& list, Client& client) {
  for (const auto& entry : list.items()) {
    Credential credential;
    const auto read_scope = [&](const Node& rules) {
      for (const auto& rule : rules.items()) {
        if (rule.kind == Node::Kind::map || trim(rule.text).starts_with('{'))
          rule.fail("\"for\" takes plain rules, without options");
        read_rule_entry(loading, rule, Rule::Effect::allow, credential.scope);
      }
    };
    const auto read_oauth_scope = [&](const Node& words) {
      for (const auto& word : short_list(words))
        credential.oauth_scope += (credential.oauth_scope.empty() ? "" : " ") + read_identifier(word);
    };
    entry.read({
        {"name", [&](const Node& node) { credential.name = read_variable_name(node, node.string()); }},
        {"from", [&](const Node& node) { credential.from = read_source(loading, node); }},
        {"for", read_scope},
        {"expires", [&](const Node& node) { credential.expires = read_duration(node); }},
        {"placeholder", [&](const Node& node) { credential.placeholder = read_placeholder(node); }},
        {"swap_in", [&](const Node& node) { read_swap_in(node, credential); }},
        {"header", [&](const Node& node) { credential.header = read_header(node); }},
        {"exclusive", [&](const Node& node) { credential.exclusive = node.boolean(); }},
        {"kind", [&](const Node& node) { credential.kind = read_kind(node); }},
        {"token_url", [&](const Node& node) { credential.token_url = read_endpoint(node); }},
        {"client_id", [&](const Node& node) { credential.client_id = read_identifier(node); }},
        {"audience", [&](const Node& node) { credential.audience = read_identifier(node); }},
        {"scope", read_oauth_scope},
        {"app_id", [&](const Node& node) { credential.app_id = read_identifier(node); }},
        {"repositories", [&](const Node& node) { read_repositories(node, credential.repositories); }},
        {"permissions", [&](const Node& node) { read_permissions(node, credential); }},
        {"api_url", [&](const Node& node) { credential.api_url = read_endpoint(node); }},
    });
    complete(loading, entry, credential);
    enrol(loading, entry, std::move(credential), client);
  }
}

void read_secret_flag(Loading& loading, std::string_view text, Client& client) {
  const auto flag = Node::flag("--secret", {});
  const auto at = text.find('@');
  if (at == npos || at + 1 == text.size()) flag.fail("write NAME@HOST, such as GITHUB_TOKEN@api.github.com");
  Credential credential{read_variable_name(flag, text.substr(0, at))};
  for (const auto& rule : split_rules(text.substr(at + 1))) {
    read_rule_entry(loading, Node::flag("--secret", rule), Rule::Effect::allow, credential.scope);
  }
  enrol(loading, flag, std::move(credential), client);
}

}  // namespace weir::policy
