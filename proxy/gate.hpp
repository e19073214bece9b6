#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "audit/log.hpp"
#include "base/command.hpp"
#include "base/fd.hpp"
#include "base/ip_address.hpp"
#include "policy/policy.hpp"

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

// Finds the process whose socket runs from `source` to `destination`, the address that it asked for
// before any redirection. It is called on the gate's loops, so it must be quick.
using FindProcess =
    std::function<std::optional<Process>(const Endpoint& source, const Endpoint& destination, bool udp)>;

// What a box needs in order to use the gate: placeholders, and trust in its CA and in `tls.trust`.
struct Provisions {
  struct File {
    std::string path;  // absolute, without symlinks; it takes the place of the host's file, if any
    std::string content;
  };
  std::vector<policy::Variable> variables;
  std::vector<File> files;
};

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
};

// A tunnel or a request that is under way.
struct OpenPassage {
  std::uint64_t id = 0;
  std::string client;
  Endpoint source;
  audit::Via via = audit::Via::http;
  std::string target;
  std::uint64_t bytes_up = 0;
  std::uint64_t bytes_down = 0;
  Duration age{};
};

// The proxy and the resolver, on threads of their own. Call it from one thread at a time.
class Gate {
 public:
  struct Options {
    // The gate of one box: its listeners are in another namespace, and it may make a CA and
    // placeholders of its own, since provisions() can hand them over.
    bool for_box = false;
    unsigned threads = 1;
    FindProcess find_process;
    RunCommand run_command = weir::run_command;
    // All that is captured comes from one namespace, and so from one client.
    bool captures_one_namespace = false;
    std::optional<ListenerTls> listener_tls;
    // Connections from these must begin with a PROXY protocol header.
    std::vector<policy::AddressRange> balancers;
    // Other ports of this process, which no client may reach through the gate.
    std::vector<Endpoint> other_listeners;
  };

  // Reads the secrets and the CA's key, so construct it only after a box's first process has been
  // forked. Throws Failure if one is missing. `log` must outlive the gate.
  Gate(std::shared_ptr<const policy::Policy> policy, audit::Log& log, Options options);
  ~Gate();

  Provisions provisions() const;

  void start(Listeners listeners);

  // Both judge every open connection again, and return once those now denied are cut. A reload that
  // throws Failure, as `before_switch` may, changes nothing. Until `before_switch` it only reads
  // secrets and keys, which may be slow, and another thread may call anything but reload() and stop().
  void reload(std::shared_ptr<const policy::Policy> policy, const std::function<void()>& before_switch);
  void contain(Containment containment);

  // It may be read from any thread, and after the gate has gone.
  std::shared_ptr<const std::atomic<std::size_t>> connection_count() const;
  std::vector<OpenPassage> open_passages() const;

  // Takes no new connections, and closes each open one as it falls idle.
  void drain();
  // Closes every connection and writes its last record.
  void stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::proxy
