#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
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

// The proxy and the resolver, on threads of their own.
class Gate {
 public:
  struct Options {
    // The gate of one box: its listeners are in another namespace, and it may make a CA and
    // placeholders of its own, since provisions() can hand them over.
    bool for_box = false;
    unsigned threads = 1;
    FindProcess find_process;
    RunCommand run_command = weir::run_command;
  };

  // Reads the secrets and the CA's key, so construct it only after a box's first process has been
  // forked. Throws Failure if one is missing. `log` must outlive the gate.
  Gate(std::shared_ptr<const policy::Policy> policy, audit::Log& log, Options options);
  ~Gate();

  Provisions provisions() const;

  void start(Listeners listeners);
  // Closes every connection and writes its last record.
  void stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::proxy
