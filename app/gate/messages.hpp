#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "audit/writer/log_file.hpp"
#include "base/diagnostics.hpp"
#include "policy/file/inputs.hpp"
#include "policy/file/live_rules.hpp"
#include "proxy/options.hpp"
#include "sandbox/channel.hpp"
#include "sandbox/encoding.hpp"

template <>
inline constexpr bool weir::sandbox::kIsPlainBytes<weir::IpAddress> = true;
template <>
inline constexpr bool weir::sandbox::kIsPlainBytes<weir::audit::Digest> = true;

// All that the supervisor and the gate say to each other. docs/internals/architecture.md has the same table.
// Each direction has a socket of its own, so that either side can wait for an answer while the other asks.
// An answer has the kind of its question. Its number is 0, or else its text is an error.
namespace weir::app {

constexpr int kOrdersDescriptor = 3, kRequestsDescriptor = 4;

// From the supervisor. Behind the arrow is what the gate answers.
enum class GateOrder : std::uint32_t {
  set_up,          // GateSetup, the log and, for a stream, memory for the chain's end -> GateProtections
  prepare,         // GateConfiguration -> the policy's warnings
  give_secrets,    // one for each credential of the prepared policy
  activate,        // -> GateProvisions
  listen,          // how many descriptors each list of GateListeners has, and the descriptors
  refresh_secret,  // a credential's place, and its new secret
  contain,         // proxy::Containment
  offer_to_store,  // the proxy::Containment of --state
  share,           // proxy::ContainmentChange, for the store -> why it is not there yet, or nothing
  set_live_rules,  // GateLiveRules
  resolve,         // proxy::Resolution
  show_denials,    // the descriptor of the box's /run/weir/denials
  record,          // records of the supervisor's, for the log
  status,          // -> GateStatus
  connections,     // -> text for `weir ctl`
  activity,        // -> JSON for `weir watch`
  drain,
  relay_mcp,  // the four pipes of McpStdioRelay
  stop,       // closes every connection -> TrafficTotals
};

// From the gate, and so perhaps from whoever has taken it over. app/supervisor/requests.cpp checks each.
enum class GateRequest : std::uint32_t {
  tell,           // Diagnostic
  alert,          // a record for alerts.command
  renew_log,      // -> audit::LogChange, and the next file's descriptor
  find_process,   // some proxy::SocketQuery -> a proxy::Process for each
  resolver_file,  // the path of resolv.conf or the hosts file -> its content
  system_roots,   // -> PEM
  check_pins,     // policy::PinQuery -> a policy::PinState for each tool
  ask,            // proxy::HeldRequest -> proxy::Asked
  login_store,    // proxy::LoginQuery -> the stored tokens, or none
};

using OrderChannel = sandbox::Channel<GateOrder>;
using OrderMessage = sandbox::Message<GateOrder>;
using RequestChannel = sandbox::Channel<GateRequest>;
using RequestMessage = sandbox::Message<GateRequest>;

struct GateSettings {
  bool for_box = false;
  unsigned threads = 1;
  bool captures_one_namespace = false;
  std::optional<proxy::ListenerTls> listener_tls;
  std::vector<std::string> balancers;
  std::vector<Endpoint> other_listeners;
  std::vector<policy::Variable> placeholders;
  std::string ctl_flags;  // how `weir ctl` reaches the gate, such as "--run ID"; empty if it does not
  std::vector<std::string> canaries;
  std::optional<proxy::StoreSettings> store;
};

struct GateSetup {
  GateSettings settings;
  audit::LogStart log;
  FileSnapshot signing_key;
  bool has_alert_command = false;
  bool alerts_on_denials = false;
};

// What differs from one kernel to the next.
struct GateProtections {
  std::string no_seccomp;  // why there is no filter; empty if there is one
  int landlock_abi = 0;
};

struct GateConfiguration {
  policy::PolicySources sources;
  policy::PolicyInputs inputs;  // with the keys and certificates among its files
  std::string hash;
};

struct GateLiveRules {
  std::vector<policy::LiveRule> rules;
  policy::PolicyInputs inputs;
};

struct GateProvisions {
  std::vector<policy::Variable> placeholders;
  std::string extra_roots_pem;
  std::vector<policy::Variable> decoys;  // each credential's name, and its made-up file
};

struct GateListeners {
  proxy::Listeners proxy;
  std::vector<Fd> metrics;   // at most one
  std::vector<Fd> refusals;  // at most one: the packets that a sealed network's firewall drops

  auto lists() {
    return std::array{&proxy.proxy,      &proxy.capture,   &proxy.dns_udp, &proxy.dns_tcp,
                      &proxy.host_ports, &proxy.proxy_tls, &metrics,       &refusals};
  }
};

struct GateStatus {
  std::uint64_t connections = 0;
  std::string log_failure;    // empty while the log can be written
  std::string store_failure;  // empty unless there is a store, and it is away
  // In force. With a store, the supervisor does not know these.
  std::set<std::string, std::less<>> quarantined;
  std::uint64_t revoked = 0;
};

constexpr std::size_t kMaxDiagnosticBytes = 16 * 1024;
struct Diagnostic {
  diagnostics::Level level = diagnostics::Level::error;
  std::string text;
};

}  // namespace weir::app
