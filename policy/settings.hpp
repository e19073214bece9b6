#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/ip_address.hpp"
#include "policy/content/action.hpp"
#include "policy/decide/reason.hpp"
#include "policy/decide/verdict.hpp"
#include "policy/match/address.hpp"
#include "policy/match/rule.hpp"

// The parts of a policy that are plain values. Paths are absolute, except under `files`.
namespace weir::policy {

enum class Mode : std::uint8_t { allowlist, offline, public_hosts, observe };
std::string_view to_string(Mode mode);

struct Timeouts {
  Duration connect = std::chrono::seconds(10);
  Duration head = std::chrono::seconds(30);
  Duration response = std::chrono::minutes(10);
  Duration idle = std::chrono::hours(1);
  Duration ask = std::chrono::minutes(2);
};

// What becomes of a redirect to a denied place.
enum class Redirects : std::uint8_t { block, log };

struct ParentProxy {
  Host host;
  std::uint16_t port = 0;
  // "user:password", decoded; empty for none. It belongs in no message or record.
  std::string basic_credentials;
  // The parent is given names, and so takes over the address check for them.
  bool resolves = false;
  std::vector<HostPattern> bypass;
  std::string origin;
};

class RuleSet;

// Which requests wait for the user's answer, if all that they lack is a rule.
struct AskSettings {
  bool is_set = false;  // by the policy or a flag, either way
  bool everything = false;
  std::vector<std::shared_ptr<const RuleSet>> only;

  bool is_on() const { return everything || !only.empty(); }
};

struct NetworkSettings {
  Redirects redirects = Redirects::block;
  std::vector<AddressRange> treat_as_public;
  // Empty for the host's resolv.conf and hosts file.
  std::vector<Endpoint> resolvers;
  std::vector<Mirror> mirrors;
  Timeouts timeouts;
  AskSettings ask;
  std::optional<ParentProxy> parent_proxy;

  // Null for a host that is dialled directly: one under `bypass`, or this machine's loopback.
  const ParentProxy* parent_for(const Host& host) const;
};

class KeySet;
struct Credential;

// One entry of `tokens.oidc`.
struct OidcIssuer {
  std::string origin;
  std::string issuer;
  std::vector<std::string> audiences;
  Duration expiry_leeway{};
  // It has either the keys of a file, or a URL: that of its keys, or of its discovery document.
  std::shared_ptr<const KeySet> keys;
  std::optional<Url> url;
  bool discovers = false;
  // For the gate's calls to it.
  std::vector<AddressRange> addresses;
  std::optional<std::string> ca;
  std::shared_ptr<const Credential> bearer_token;  // among the policy's credentials, and no client's
};

// A claim that must match one of the globs.
struct ClaimPattern {
  std::string name;
  std::vector<std::string> globs;
};

struct TokenSettings {
  std::vector<OidcIssuer> oidc;
  // Of weir's own tokens. All three are empty if it takes none.
  std::string issuer, audience;
  // Ed25519 public keys, 32 bytes each.
  std::vector<std::string> keys;
  std::vector<std::string> revoked;  // sorted
};

struct TlsSettings {
  struct Ca {
    std::string cert, key;
  };
  std::vector<std::string> trust;
  std::optional<Ca> ca;
};

// Where a secret comes from and where it may go. The policy never holds the secret.
struct Credential {
  enum class Kind : std::uint8_t { fixed, aws, oauth2, google, github_app, login };  // `fixed` is "static"
  struct Source {
    enum class Kind : std::uint8_t { env, file, command, none };
    Kind kind = Kind::env;
    std::string name;  // of the variable or the file
    std::vector<std::string> command;
    std::optional<Duration> refresh;
    std::string field;  // a dotted path into JSON; empty for the whole text
  };
  // "Authorization: Bearer {}" is {"Authorization", "Bearer ", ""}.
  struct Header {
    std::string name, before, after;
  };

  std::string name;
  std::string origin;  // "policy.yaml:12" or "--secret"
  Source from;
  std::vector<Rule> scope;  // `for`
  std::optional<Duration> expires;
  // None for a random one.
  std::optional<std::string> placeholder;
  // Lower case; the usual fields unless the policy names others.
  std::vector<std::string> swap_in;
  std::optional<Header> header;
  bool exclusive = false;

  Kind kind = Kind::fixed;
  std::vector<std::string> swap_in_query;  // the names of parameters
  bool swap_in_path = false;
  std::optional<Url> token_url, api_url;
  std::string client_id, audience, app_id;
  std::string oauth_scope;                                       // `scope`, separated by spaces
  std::vector<std::string> repositories;                         // "owner/name", all of one owner
  std::vector<std::pair<std::string, std::string>> permissions;  // {"contents", "read"}

  // Its provider sees each request that `for` covers. The others see those that hold their placeholder.
  bool sees_every_request() const { return kind == Kind::aws || kind == Kind::google || kind == Kind::login; }
  // Whether `for` covers this request under every reading of its path; for a tunnel, some request in it.
  bool covers(const Destination& destination) const;
};

// The files in which a tool keeps its log-in. All lasting homes that give the same name share them.
struct LoginSettings {
  std::string name;
  std::vector<std::string> paths;  // relative to the home folder
};

// As the policy spells it, such as "github-app".
std::string_view to_string(Credential::Kind kind);

struct FileSettings {
  // "~" is expanded. Relative paths start at the working directory.
  std::vector<std::string> read, write, overlay, hide;
  // The name of the lasting home, as from parse_home_name(). Empty for none.
  std::string home;
  std::vector<std::string> copy;  // relative to the home folder
  LoginSettings login;
  bool has_home_setting = false;  // if only "none"
  // Set by `weir agent`: programs to show with all that they need, and paths to keep read-only.
  std::vector<std::string> programs, guard;
};

struct PublishedPort {
  std::uint16_t on_host = 0;
  std::uint16_t in_box = 0;

  bool operator==(const PublishedPort&) const = default;
};
Result<PublishedPort> parse_published_port(std::string_view text);  // [HOSTPORT:]PORT

// A host to which the user's ssh agent signs the box's log-ins.
struct SshHost {
  std::string host;  // canonical
  std::uint16_t port = 0;
  std::string origin;
};

struct SandboxSettings {
  bool nested = false;
  std::vector<PublishedPort> publish;
  std::vector<SshHost> ssh_agent;
};

struct Variable {
  std::string name, value;
};

struct EnvSettings {
  std::vector<std::string> pass;
  std::vector<Variable> set;
};

// Each is set only if the policy or a flag asked for it: the launcher has the defaults.
struct ResourceLimits {
  std::optional<double> cpus;
  std::optional<Duration> cpu_time, wall_time;
  std::optional<std::uint64_t> memory, disk, home, output;  // bytes
  std::optional<std::uint64_t> processes, open_files;
};

struct AuditSettings {
  bool query = false;
  std::optional<std::uint64_t> rotate;  // bytes
  std::optional<std::uint64_t> keep;
  std::optional<std::string> signing_key;
};

struct AlertSettings {
  std::vector<std::string> command;
  bool denials = false;
};

// A file that the policy was read from or names. A box must not change it, nor read it if it is secret.
struct NamedFile {
  std::string path;
  bool secret = false;
};

// What a preset stood for when the policy was loaded.
struct PresetUse {
  struct File {
    std::string path;  // absolute, in the box
    std::string content;
  };

  std::string name;
  std::vector<std::string> rules;
  // Where its packages come from: a rule, and behind it the URL of the index if that lies elsewhere.
  std::vector<std::string> registries;
  // What tells the tool in the box of the registry that the user has configured, without credentials.
  std::vector<Variable> variables;
  std::vector<File> files;
};

// One entry of `tests`.
struct PolicyTest {
  std::string origin;
  std::string target;
  Decision expect = Decision::allow;
  std::optional<Reason> reason;
  std::optional<std::string> client;
  std::optional<IpAddress> address;
  std::vector<Action> actions;
};

}  // namespace weir::policy
