#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "audit/log.hpp"
#include "policy/decide/budget.hpp"
#include "policy/file/live_rules.hpp"
#include "policy/policy.hpp"
#include "proxy/admission/open_flow.hpp"
#include "proxy/options.hpp"
#include "proxy/store/store.hpp"

namespace weir::proxy {

// The proxy and the resolver, on threads of their own. Call it from one thread at a time.
class Gate {
 public:
  // `log` must outlive the gate.
  Gate(audit::Log& log, GateOptions options);
  ~Gate();

  // A policy comes into force in three steps, at the start as on a reload. The first two may throw Failure,
  // and change nothing. `files` holds the keys and certificates that the policy and the options name.
  void prepare(std::shared_ptr<const policy::Policy> policy, FileSnapshot& files);
  void give_secrets(const std::vector<std::string>& secrets);
  // Judges every open connection again, and returns once those now denied are cut. So does contain().
  void activate();
  void contain(Containment containment);
  // The same for the rules that go on top of this policy and of each later one.
  void set_live_rules(policy::LiveRuleSets rules);
  void resolve(const Resolution& resolution);
  void refresh_secret(std::size_t index, const std::string& secret);

  // What a box needs in order to use the gate: each credential's placeholder, and the CAs to trust.
  std::vector<policy::Variable> placeholders() const;
  std::vector<policy::Variable> decoys() const;
  std::string extra_roots_pem() const;

  void start(Listeners listeners);

  // Null without one, and after stop().
  Store* store() const;
  // What is in force, from contain() and from the store.
  std::shared_ptr<const Containment> containment() const;

  // It may be read from any thread, and after the gate has gone.
  std::shared_ptr<const std::atomic<std::size_t>> connection_count() const;
  std::vector<OpenFlow> open_flows() const;
  // With the name of its client.
  std::vector<std::pair<std::string, policy::Budget::Use>> budgets() const;

  // Takes no new connections, and closes each open one as it falls idle.
  void drain();
  // Closes every connection and writes its last record.
  void stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::proxy
