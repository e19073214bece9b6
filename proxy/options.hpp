#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "base/file_snapshot.hpp"
#include "base/ip_address.hpp"
#include "dns/upstream/system_files.hpp"
#include "policy/content/mcp_pins.hpp"
#include "policy/decide/budget.hpp"
#include "policy/policy.hpp"
#include "proxy/admission/question.hpp"

// What a gate is given, beside its policy.
namespace weir::proxy {

// Listening (for UDP, bound) sockets, from any network namespace.
struct Listeners {
  std::vector<Fd> proxy;    // HTTP, CONNECT and SOCKS5
  std::vector<Fd> capture;  // where nftables redirects other TCP
  std::vector<Fd> dns_udp;
  std::vector<Fd> dns_tcp;
  // Each leads to the address and port that it is bound to, in the gate's own namespace. The policy
  // must have an address rule for that.
  std::vector<Fd> host_ports;
  std::vector<Fd> proxy_tls;  // the proxy port behind TLS
};

struct Process {
  int pid = 0;
  std::string program;
};

struct SocketQuery {
  Endpoint source;
  Endpoint destination;  // the address that it asked for, before any redirection
  bool udp = false;
};
constexpr std::size_t kMaxSocketQueries = 64;

// Gives a process for each socket, an empty one if it finds none. It is called on the gate's loops, so it
// must be quick.
using FindProcess = std::function<std::vector<Process>(const std::vector<SocketQuery>&)>;

// The files of the TLS listener. They are read again at each reload.
struct ListenerTls {
  std::string certificate;
  std::string key;
  std::optional<std::string> client_ca;  // signs the certificates by which clients are known
};

// What an operator has shut out, beside what the policy does.
struct Containment {
  std::set<std::string, std::less<>> quarantined;  // clients
  std::set<std::string, std::less<>> revoked;      // token ids
  bool is_unknown = false;                         // the store has not been read yet, so nobody is let in
};
// Among the quarantined, it stands for a box, or for whoever uses a gate that knows no clients.
constexpr std::string_view kEveryone = "*";

struct ContainmentChange {
  std::string action;  // "quarantine", "release" or "revoke"
  std::string subject;
  std::uint64_t stamp = 0;  // orders the changes to one subject
};

struct StoreSettings {
  std::string url, prefix, password;
  std::vector<std::string> trust;  // files of CAs, beside the system's
  FileSnapshot files;
};

// A step on the stored tokens of a `kind: login`. `write` and `unlock` need the lock, and give it back.
struct LoginQuery {
  enum class Step : std::uint8_t { read, lock, write, unlock };

  std::string credential;
  Step step = Step::read;
  std::string text;  // to write
};
// Gives the stored text for `read` and `lock`, or nothing if the lock is taken. It waits for no other run.
using UseLoginStore = std::function<Result<std::optional<std::string>>(const LoginQuery&)>;

struct GateOptions {
  // The gate of one box: its listeners are in another namespace, and it may make a CA and
  // placeholders of its own, since they can be handed over.
  bool for_box = false;
  unsigned threads = 1;
  FindProcess find_process;
  Ask ask;
  // How `weir ctl` reaches this gate, such as "--run ID"; empty if it does not.
  std::string ctl_flags;
  dns::ReadSystemFile read_resolver_file = dns::read_system_file;
  // In PEM. It is called when they are first needed, and after each reload.
  std::function<std::string()> read_system_roots;
  policy::CheckPins check_pins;
  UseLoginStore login_store;
  // All that is captured comes from one namespace, and so from one client.
  bool captures_one_namespace = false;
  std::optional<ListenerTls> listener_tls;
  // Connections from these must begin with a PROXY protocol header.
  std::vector<policy::AddressRange> balancers;
  // Other ports of this process, which no client may reach through the gate.
  std::vector<Endpoint> other_listeners;
  // Those that the box's lasting home has seen in earlier runs.
  std::vector<policy::Variable> placeholders;
  // The made-up secrets that have been planted in the box.
  std::vector<std::string> canaries;
  std::optional<StoreSettings> store;
  std::shared_ptr<policy::LeaseTable> leases;  // null without a store
};

}  // namespace weir::proxy
