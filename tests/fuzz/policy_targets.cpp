// The parsers of rules, policies, tokens and logs.
#include <algorithm>
#include <array>

#include "audit/chain.hpp"
#include "audit/masking.hpp"
#include "base/base64.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "logtools/reader/json_scanner.hpp"
#include "logtools/reader/record_stream.hpp"
#include "policy/decide/target.hpp"
#include "policy/file/lint.hpp"
#include "policy/file/yaml_edit.hpp"
#include "policy/import/import.hpp"
#include "policy/match/rule_set.hpp"
#include "policy/profiles/names.hpp"
#include "policy/tokens/ed25519.hpp"
#include "policy/tokens/key_set.hpp"
#include "policy/tokens/token.hpp"
#include "tests/fuzz/target.hpp"

namespace weir::fuzz {
namespace {

using policy::load_policy;
using policy::Rule;

// A fuzzer must not make the loader read this machine's files or run its tools.
bool may_reach_outside(std::string_view input) {
  static constexpr std::array<std::string_view, 9> kWords = {"list:", "keys", "npm", "apt", "profile",
                                                             "conda", "\\x",  "\\u", "\\\n"};
  const auto decoded = decode_text(input, "input");
  const auto text = ascii_lower(decoded ? *decoded : input);
  return std::any_of(kWords.begin(), kWords.end(), [&](auto word) { return text.find(word) != npos; });
}

void check_link_local_is_closed(const policy::Client& client, policy::Destination destination) {
  const auto link_local = IpAddress::parse("169.254.77.77").value();
  const bool gate_resolves = destination.host.name() != nullptr && client.network->mirrors.empty() &&
                             client.network->parent_for(destination.host) == nullptr;
  require(!gate_resolves || !policy::judge(&client, destination, link_local).allows(),
          "no name leads to a link-local address");
  destination.host = link_local;
  require(!policy::judge(&client, destination, {}).allows(), "no rule opens a link-local address");
}

void check_rule_against(const std::string& text, const policy::Target& target) {
  const auto destination = target.destination();
  require(policy::Host::parse(target.host.to_url_host()).value() == target.host,
          "a canonical host stays as it is");
  const auto allowing = load_policy({.allow = {text}});
  const auto both = load_policy({.allow = {text}, .deny = {text}});
  if (!allowing || !both) return;
  const auto& client = (*allowing)->default_client();
  const auto verdict = client.decide(destination);
  require(!verdict.allows() || verdict.rule->host().matches(target.host), "a rule allows only its own hosts");
  require(verdict.allows() || !explain(verdict, destination).why.empty(), "a denial explains itself");
  const auto denied = (*both)->default_client().decide(destination);
  require(!denied.allows() || (!destination.request && denied.inspect), "a rule denies all that it allows");
  check_link_local_is_closed(client, destination);
}

// A rule, and on a second line what to judge by it.
bool rule(std::string_view input) {
  const std::string text(take_line(input));
  const auto parsed = Rule::parse(text, Rule::Effect::allow);
  if (!parsed) return false;
  const auto host = parsed->host().to_string();
  require(policy::HostPattern::parse(host).value().to_string() == host, "a canonical pattern stays as it is");
  require(Rule::parse(parsed->text(), Rule::Effect::allow).value().host().to_string() == host,
          "a rule's text in the log is that rule");
  unsigned below = 0;
  for (const auto& [first, last] : parsed->ports()) {
    require(below < first && first <= last, "ports are sorted and apart");
    below = last;
  }
  const auto target = policy::Target::parse(input);
  if (target && !may_reach_outside(text)) check_rule_against(text, *target);
  return true;
}

std::string rules_of(const policy::Policy& loaded) {
  std::string labels;
  for (const auto& client : loaded.clients) {
    for (const auto& set : {client.allow.back(), client.deny.back()}) {
      for (const auto& one : set->rules()) (labels += one.label()) += '\n';
      labels += '\n';
    }
  }
  return labels;
}

void check_policy(const policy::Policy& loaded) {
  const auto target = policy::Target::parse("https://a.test/x").value();
  for (const auto& client : loaded.clients) check_link_local_is_closed(client, target.destination());
  for (const auto& warning : all_warnings(loaded)) require(!warning.empty(), "a warning has words");
  for (const auto& credential : loaded.credentials) {
    const auto header = credential->header.value_or(policy::Credential::Header());
    const auto sent = header.name + header.before + header.after + credential->placeholder.value_or("");
    require(sent.find_first_of(std::string_view("\r\n\0", 3)) == npos,
            "a credential cannot add a line to a head");
  }
  const auto& files = loaded.files;
  const auto home = policy::expand_home_name(files.home, "/..", std::string("-\0", 2));
  require(home.empty() || policy::check_stored_name("home", home), "a home's name is one plain component");
  for (const auto& paths : {files.copy, files.login.paths}) {
    for (const auto& path : paths)
      require(!path.starts_with('/') && ("/" + path + "/").find("/../") == npos, "a path stays in the home");
  }
  const auto& timeouts = loaded.network.timeouts;
  for (const auto timeout : {timeouts.connect, timeouts.head, timeouts.response, timeouts.idle})
    require(Clock::now() + timeout > Instant() && timeout > Duration::zero(), "a time-out fits the clock");
}

// A policy file or, if it begins with "##", a list of rules.
bool policy_file(std::string_view input) {
  if (may_reach_outside(input)) return false;
  if (input.starts_with("##")) {
    const MemoryFile list(input);
    const auto loaded = load_policy({.allow = {"list:" + list.path()}});
    if (loaded) check_policy(**loaded);
    return loaded.has_value();
  }
  const auto loaded = load_policy({.file = "p.yaml", .text = std::string(input)});
  if (!loaded) {
    require(loaded.error().message.find("p.yaml") != npos, "an error names the file");
    return false;
  }
  check_policy(**loaded);
  if (!std::all_of(input.begin(), input.end(), [](char c) { return c == '\n' || (c >= ' ' && c < 0x7f); }))
    return true;
  std::string from_windows = "\xef\xbb\xbf";
  for (const char c : input) from_windows += c == '\n' ? "\r\n" : std::string(1, c);
  require(rules_of(*load_policy({.file = "p.yaml", .text = from_windows}).value()) == rules_of(**loaded),
          "a byte-order mark and CRLF change no rule");
  return true;
}

bool policy_edit(std::string_view input) {
  if (may_reach_outside(input) || !load_policy({.file = "p.yaml", .text = std::string(input)})) return false;
  const std::array<std::string, 2> path = {"network", "allow"};
  const auto edited = policy::yaml::append_items(input, "p.yaml", path, "- added.test\n");
  if (!edited) return false;
  require(edited->find("added.test") != npos, "the rule is added");
  require(input.find('\0') != npos || std::ranges::count(*edited, '#') == std::ranges::count(input, '#'),
          "no comment is lost");
  return true;
}

// The format's name, and from the second line on a file in it.
bool importer(std::string_view input) {
  const auto format = take_line(input);
  const auto imported = policy::import_policy(format, input, "in");
  if (!imported) return false;
  if (!may_reach_outside(imported->yaml)) check_policy(*load_policy({.text = imported->yaml}).value());
  return true;
}

// Claims, which are signed here: no fuzzer gets past a signature by itself.
bool token(std::string_view input) {
  static const auto key = policy::Ed25519Key::generate();
  static const auto gate =
      load_policy({.text = "network: {allow: [.a.test]}\nclients: {alice: {}}\n"
                           "tokens: {issuer: ci, audience: gate, revoked: [gone], keys: [" +
                           MemoryFile(key.public_pem()).path() + "]}"})
          .value();
  const WallTime now(std::chrono::seconds(2000));
  require(!verify_token(*gate, input, now).token, "what is not signed is refused");
  auto text = sign_token(key, input);
  const auto check = verify_token(*gate, text, now);
  if (!check.token) {
    require(!check.detail.empty(), "a refusal has a cause");
    return false;
  }
  require(check.token->subject == "alice" && check.token->expires > now && check.token->id != "gone",
          "a token is a known client's, unexpired and unrevoked");
  const auto outside = policy::Target::parse("https://b.test/x").value();
  require(
      !check.token->narrow(gate->find_client("alice")->decide(outside.destination()), outside.destination())
           .allows(),
      "a token's rules only narrow");
  text[std::hash<std::string_view>()(input) % text.size()] ^= 1;
  require(!verify_token(*gate, text, now).token, "a token with one bit changed is refused");
  return true;
}

// The claims of an OpenID Connect token, likewise.
bool oidc_token(std::string_view input) {
  static const auto key = policy::Ed25519Key::generate();
  static const auto gate = load_policy({.text = "clients: {a: {claims: {k.n: 'a*'}}, b: {claims: {sub: b}}}\n"
                                                "tokens: {oidc: [{issuer: i, audience: gate, jwks: " +
                                                MemoryFile(R"({"keys":[{"kty":"OKP","crv":"Ed25519","x":")" +
                                                           base64url_encode(key.public_bytes()) + "\"}]}")
                                                    .path() +
                                                "}]}"})
                               .value();
  const WallTime now(std::chrono::seconds(2000));
  const auto forged =
      verify_token(*gate, base64url_encode(input) + "." + base64url_encode(input) + ".AA", now);
  require(!forged.token && forged.job.empty(), "what is not signed is refused, and not recorded");
  const auto check = verify_token(*gate, sign_token(key, input), now);
  for (const auto& claim : check.job)
    require(claim.second.size() <= policy::kMaxRecordedClaimBytes, "a recorded claim is bounded");
  require(check.detail.empty() == (check.token != nullptr), "a refusal has a cause");
  if (!check.token) return false;
  require(gate->find_client(check.token->subject) != nullptr && check.token->expires > now &&
              printable(check.token->id) == check.token->id,
          "a token is a known client's, unexpired, and can be revoked");
  return true;
}

// What an issuer publishes.
bool key_set(std::string_view input) {
  if (const auto url = policy::key_set_url_in(input, "i")) {
    require(url->tls, "keys come over TLS");
    return true;
  }
  const auto keys = policy::KeySet::parse(input);
  if (!keys) return false;
  for (const auto* algorithm : {"none", "RS256", "ES256"}) {
    require(keys->verify(algorithm, "", input, std::string(64, '\0')) != policy::KeySet::Outcome::valid,
            "no key takes a signature of zeros");
  }
  return true;
}

bool is_utf8(std::string_view text) {
  while (const auto length = text.empty() ? 0 : decode_utf8(text).length) text.remove_prefix(length);
  return text.empty();
}

void check_stays_text(std::string_view text) {
  std::string line = R"({"v":1,"time":"2026-01-02T03:04:05.000006Z",)";
  audit::append_members(line, {.host = "a.test", .path = text});
  line += '}';
  require(is_utf8(line) && std::none_of(line.begin(), line.end(), [](unsigned char c) { return c < ' '; }),
          "a record is one line of UTF-8");
  logtools::JsonScanner scanner;
  logtools::Entry entry;
  entry.read(line, scanner).value();
  require(entry.host == "a.test" && entry.decision.empty(), "no text forges a field");
  require(!is_utf8(text) || text.size() > audit::kMaxFieldBytes || entry.path == text, "text reads back");
}

// The words of a command line, between null bytes.
bool arguments(std::string_view input) {
  std::vector<std::string> words = {"--password", "s3cr3t"};
  for (const auto word : split(input, '\0')) words.emplace_back(word);
  words.insert(words.end(), {"", "https://u:s3cr3t@a.test/?s3cr3t"});
  const auto masked = audit::mask_arguments(words);
  require(masked.size() == words.size(), "masking keeps the number of words");
  require(masked[1] == audit::kMask && masked.back().find("s3cr3t") == npos, "no word uncovers another");
  return !std::equal(words.begin() + 2, words.end() - 1, masked.begin() + 2);
}

// Both a log, and the text of a field that is written to one.
bool log_lines(std::string_view input) {
  check_stays_text(input);
  if (const auto chained = audit::ChainedLine::parse(input))
    require(input.starts_with(chained->covered), "the chain covers the line from its start");

  const MemoryFile file(input);
  logtools::RecordStream stream({.path = file.path(), .is_file = true}, logtools::ReadMode::once);
  stream.open().value();
  bool has_record = false;
  for (std::uint64_t last_line = 0; stream.next() == logtools::Progress::ready;) {
    using Kind = logtools::RecordStream::Kind;
    const auto& item = stream.item();
    require(std::exchange(last_line, item.line) <= item.line, "lines are counted upwards");
    require(item.kind != Kind::damaged || !item.problem.empty(), "damage has a cause");
    if (item.kind != Kind::record) continue;
    has_record = true;
    require(!item.entry.event.empty() && is_utf8(item.entry.json) && is_utf8(item.entry.host),
            "a record has an event and is UTF-8");
    for (const auto& word : item.entry.words("command")) require(is_utf8(word), "a word is UTF-8");
    require(is_utf8(item.entry.member("presets")), "a member is UTF-8");
  }
  return has_record;
}

const char* const kWholePolicy = R"(version: 1
network:
  mode: public
  allow:
    - *.a.test
    - [::1]:443
    - preset:pypi
    - {rule: "db.test:5432", addresses: [10.1.0.0/16], records: [SRV], limits: {upload: 2 GB}}
    - {rule: f.test, inspect: true, follow_redirects: true}
  deny: [b.a.test]
  redirects: log
  treat_as_public: [198.18.0.0/15]
  resolvers: ["10.0.0.53:53"]
  mirrors: {pypi.org: "https://m.test/pypi/"}
  timeouts: {connect: 1h30m, idle: 90s}
)";
const char* const kCredentialsPolicy =
    R"(network: {allow: a.test, parent_proxy: {url: "http://p.test:3128", bypass: [.c.test]}}
credentials:
  - {name: T, from: {command: [gh, token], refresh: 10m}, for: [GET a.test/x], expires: 15m, placeholder: stand-in,
     swap_in: [X-Key], header: "Authorization: Bearer {}", exclusive: true}
clients:
  build: {sources: [10.8.0.0/24], network: {mode: observe}, limits: {requests: 5, window: 1h}}
)";
const char* const kLauncherPolicy = R"(files: {read: [/data], write: [out], overlay: [.], hide: [.env],
  home: "a-{project}", copy: [~/.a/b], login: {name: a, paths: [~/.a/c]}}
network: {quiet: [.t.test]}
env: {pass: [CI], set: {A: 'b'}}  # a comment
limits: {cpus: 1.5, memory: 2GiB, wall_time: 30m}
audit: {query: false, rotate: 256MiB, keep: 20}
alerts: {command: [notify]}
tls: {trust: [root.pem], ca: {cert: c.pem, key: c.key}}
tests: [{target: "GET https://a.test/", expect: deny}]
)";

std::vector<std::string> import_seeds() {
  return {
      "smokescreen\nversion: v1\nservices:\n- {name: a, action: enforce, allowed_domains: ['*.a.test']}\n"
      "- {name: b, action: open}\ndefault: {action: report}\nglobal_allow_list: [b.test]\n"
      "global_deny_list: [x.a.test]\n",
      "sandbox-runtime\n"
      R"({"sandbox": {"network": {"allowedDomains": ["*.a.test:443"], "deniedDomains": ["b.a.test"]},)"
      R"("filesystem": {"allowRead": ["/a"], "denyRead": ["~/.k"], "allowWrite": ["."], "denyWrite": ["x"]}}})",
      "iron-proxy\ntransforms:\n- name: allowlist\n  config: {domains: ['*.a.test'], cidrs: [10.0.0.0/8]}\n"
      "- name: secrets\n",
      "squid\nacl ok dstdomain .a.test b.test\nacl no dstdomain x.a.test # why\nhttp_access deny no\n"
      "http_access allow ok\nhttp_access deny all\n",
  };
}

std::vector<std::string> log_seeds() {
  const std::string record =
      R"({"v":1,"seq":7,"time":"2026-01-02T03:04:05.000006Z","event":"start","host":"\u00e9\ud83d\ude00\n",)"
      R"("port":443,"alert":true,"command":["a",null,-1.5e3],"presets":{"a":[]},"chain":")" +
      std::string(64, 'a') + "\"}";
  return {record, "weir: a message\n      goes on\n\nJan 2 host weir[1]: " + record + "\r\n",
          "2026-01-02T03:04:05Z stdout P {\"v\":1,\"time\":\"2026-01-02T04:04:05+01:00\",\n"
          "2026-01-02T03:04:05Z stdout F \"event\":\"end\"}\n",
          R"({"log":"{\"v\":1,\"time\":\"2026-01-02T03:04:05Z\",\"event\":\"dns\"}\n","stream":"stdout"})"};
}

}  // namespace

std::vector<Target> policy_targets() {
  const std::string claims = R"({"iss":"ci","sub":"alice","exp":3000,)";
  return {
      {"rule",
       rule,
       "policy/match/(rule|host|host_pattern|path|url_syntax)\\.cpp",
       {"GET,HEAD .a.test:80,443-445/r/*/x/**\nGET https://b.a.test/r/%2e/s;p/x/../x//y?q",
        "b-*.A.test.:*\nb-1.a.test:22",
        "https://b\xc3\xbc"
        "cher.test/a%2fb\nPOST https://xn--bcher-kva.test/a%2Fb",
        "10.1.0.0/16:5432\n10.1.2.3:5432", "[2001:db8::]/32:443\nhttps://[2001:db8::1]/",
        "*\n[::ffff:10.0.0.1]:80"}},
      {"policy",
       policy_file,
       "policy/file/|base/(units|text_file)",
       {kWholePolicy, kCredentialsPolicy, kLauncherPolicy,
        "##\na.test, b.test # c\n0.0.0.0 d.test\nGET e.test/x"}},
      {"policy_edit",
       policy_edit,
       "policy/file/yaml_edit",
       {"# a\r\nnetwork:\r\n  allow:\r\n  - a.test # b\r\n", "network: {allow: [\n  'a.test', # b\n ]}",
        "---\nnetwork:\n  allow: &a a.test\n", R"({"network": null})", "network:\n  allow: []\n", "# a\n"}},
      {"import", importer, "policy/(import/|draft)", import_seeds()},
      {"token",
       token,
       "policy/token|base/base64",
       {claims + R"("aud":"gate"})",
        claims +
            R"("aud":["x","gate"],"jti":"one","nbf":1.5,"allow":["GET a.test/x","b.test","preset:pypi"]})"},
       {R"({"iss":"ci","sub":"alice","exp":0e3000,"aud":"gate"})"}},
      {"oidc_token",
       oidc_token,
       "policy/tokens/(token|claims)",
       {R"({"iss":"i","aud":["gate"],"exp":3000,"jti":"j","k":{"n":[1,true,"ab"]},"alg":"ES256"})",
        R"({"iss":"i","aud":"gate","exp":3000,"nbf":2030,"sub":"b","run_id":7})"}},
      {"key_set",
       key_set,
       "policy/tokens/key_set",
       {R"({"issuer":"i","jwks_uri":"https://k.test/a"})",
        R"({"keys":[{"kty":"RSA","use":"sig","kid":"a","e":"AQAB","n":")" + std::string(344, '_') + "\"}]}",
        R"({"keys":[{"kty":"EC","crv":"P-256","alg":"ES256","x":"axfR8uEsQkf4vOblY6RA8ncDfYEt6zOg9KE5RdiYwpY",)"
        R"("y":"T-NC4v4af5uO5-tKfA-eFivOM1drMV7Oy7ZAaDe_UfU"},{"kty":"OKP","crv":"Ed25519","x":"AA=="}]})"}},
      {"log", log_lines, "audit/(json|chain)|logtools/reader/", log_seeds()},
      {"arguments",
       arguments,
       "audit/masking",
       {"curl -su a:b -H 'Cookie: c' \"https://d:e@f.test/?g#h=i\" -d '{\"token\": \"j\"}' k:l@m.test",
        std::string("npm\0set\0_auth\0n\0A_KEY=o", 23)}},
  };
}

}  // namespace weir::fuzz
