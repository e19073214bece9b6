#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "app/gate/traffic.hpp"
#include "app/mcp/pin_file.hpp"
#include "app/questions/question_list.hpp"
#include "app/supervisor/alert_command.hpp"
#include "app/supervisor/gate_process.hpp"
#include "app/supervisor/login_store.hpp"
#include "app/supervisor/secrets.hpp"
#include "audit/log.hpp"
#include "proxy/tls/system_roots.hpp"

namespace weir::app {

// A policy, with all that the gate needs in order to load the same one.
struct LoadedPolicy {
  policy::PolicySources sources;
  policy::PolicyInputs inputs;
  std::shared_ptr<const policy::Policy> policy;

  // Throws a Failure.
  static LoadedPolicy load(policy::PolicySources sources, policy::PolicyInputs inputs = {});
};

// Runs one gate, for `run` and `serve` alike, and does for it what takes the user's rights: it reads files
// and secrets, runs commands, and opens and rotates the log. The first steps go in the order below, on one
// thread, and may throw a Failure.
class GateSupervisor {
 public:
  // The gate starts, and confines itself, while the caller goes on.
  GateSupervisor() = default;
  ~GateSupervisor();

  void open_log(const audit::LogOptions& options);
  void keep_logins_in(std::string folder) { logins_.keep_in(std::move(folder)); }
  // Starts a thread. `find_process` is for a box, and must outlive this.
  GateProtections set_up(GateSettings settings, const policy::Policy& policy,
                         proxy::FindProcess find_process = {});

  // At the start, and for each reload. prepare() changes nothing, and runs no credential's command unless
  // the gate has accepted all the rest. It may be slow, and holds up no other call.
  // It returns the policy's warnings.
  std::vector<std::string> prepare(LoadedPolicy loaded);
  GateProvisions activate(const policy::Policy& prepared);

  void listen(GateListeners listeners);
  // The pipes of launcher::Streams::take_diverted().
  void relay_mcp(std::vector<Fd> pipes) {
    process_.order({GateOrder::relay_mcp, 0, {}, std::move(pipes)}).value();
  }
  // `file` is the box's /run/weir/denials, if it has one.
  void show_denials(Fd file);

  // These may be called from any thread. If the gate has died, the records are written here instead.
  Result<> record(std::span<const audit::Record> records);
  Result<> record(const audit::Record& one) { return record(std::span(&one, 1)); }
  // Found when they are first needed, for the gate and the box alike. `serve` looks again at each reload.
  std::shared_ptr<const proxy::SystemRoots> system_roots();
  Result<> contain(const proxy::Containment& containment);
  bool has_store() const { return has_store_; }
  Result<> offer_to_store(const proxy::Containment& saved);
  // Gives why the store does not have it yet, or nothing.
  Result<std::string> share(const proxy::ContainmentChange& change);
  Result<> set_live_rules(const GateLiveRules& rules);
  Result<> resolve(const proxy::Resolution& resolution);
  QuestionList& questions() { return questions_; }
  const std::string& ctl_flags() const { return ctl_flags_; }
  // Prints a message as it does the gate's, without waiting for whoever reads it.
  void tell(const Diagnostic& message);
  Result<GateStatus> status() { return process_.ask<GateStatus>({GateOrder::status}); }
  Result<std::string> connections() { return process_.order({GateOrder::connections}); }
  Result<std::string> activity() { return process_.order({GateOrder::activity}); }
  const std::string& run() const { return log_options_.run; }

  // Takes no new connections, and closes each open one as it falls idle.
  Result<std::string> drain() { return process_.order({GateOrder::drain}); }
  // Closes every connection. The error says how the gate died, if it has.
  Result<TrafficTotals> stop();
  int ended_descriptor() const { return process_.ended_descriptor(); }

  // After the last record: waits for the gate to go, and for the alerts that are still to be delivered.
  void close();
  // Then for the gate's messages, which wait for whoever reads standard error.
  void finish_messages() { printer_.finish(); }

 private:
  Result<> take_over_log();
  void check_roots(const policy::Policy& policy);

  static constexpr std::size_t kMaxWaitingMessages = 2 * Notices::kMaxDenials;

  audit::LogOptions log_options_;
  FileSnapshot signing_key_;
  std::optional<audit::LogFile> log_file_;
  Fd chain_position_;  // of a stream, which cannot be read back
  std::vector<std::string> listener_files_;
  bool for_box_ = false;
  bool has_store_ = false;
  std::string ctl_flags_;
  QuestionList questions_;
  std::mutex roots_mutex_;
  std::shared_ptr<const proxy::SystemRoots> roots_;
  JobQueue printer_{kMaxWaitingMessages};
  std::optional<AlertCommand> alerts_;
  PinFiles pins_;
  LoginStore logins_;
  std::mutex own_log_mutex_;
  std::unique_ptr<audit::Log> own_log_;
  GateProcess process_;                        // after all that its thread uses
  std::vector<std::string> prepared_secrets_;  // until the refresher has seen when they expire
  std::optional<SecretRefresher> refresher_;
};

}  // namespace weir::app
