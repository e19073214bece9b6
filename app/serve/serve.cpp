#include "app/serve/serve.hpp"

#include <poll.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>

#include "app/attribution.hpp"
#include "app/control/control_socket.hpp"
#include "app/gate/confine.hpp"
#include "app/serve/capture.hpp"
#include "app/serve/file_watch.hpp"
#include "app/serve/listeners.hpp"
#include "app/serve/reload_check.hpp"
#include "app/serve/store_settings.hpp"
#include "app/start_record.hpp"
#include "audit/runs.hpp"
#include "base/diagnostics.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "policy/decide/explanation.hpp"
#include "sandbox/privileges.hpp"

namespace weir::app {
namespace {

constexpr std::uint64_t kMostThreads = 256;
constexpr Duration kWatchInterval{500};
constexpr Duration kFirstRetryPause{1000}, kLongestRetryPause{30'000};
constexpr Duration kDrainInterval{10};

constexpr int kExitGateDied = 1;

// The signals that `serve` acts on. They are blocked, so make this before any thread.
class Signals {
 public:
  explicit Signals(int gate_ended) : gate_ended_(gate_ended) {
    sigset_t set;
    sigemptyset(&set);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) sigaddset(&set, signal);
    ::pthread_sigmask(SIG_BLOCK, &set, nullptr);
    sigdelset(&set, SIGPIPE);
    caught_ = must_open(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), "cannot catch signals");
  }

  // 0 if none came in that time. SIGCHLD stands for the end of the gate.
  int next(Duration timeout) const {
    std::array<pollfd, 2> events = {{{caught_.get(), POLLIN, 0}, {gate_ended_, POLLIN, 0}}};
    ::poll(events.data(), events.size(), static_cast<int>(timeout.count()));
    if (events[1].revents != 0) return SIGCHLD;
    signalfd_siginfo signal{};
    return ::read(caught_.get(), &signal, sizeof signal) > 0 ? static_cast<int>(signal.ssi_signo) : 0;
  }
  static bool means_stop(int signal) { return signal != 0 && signal != SIGHUP; }

 private:
  int gate_ended_;
  Fd caught_;
};

GateSettings gate_settings(const ServeOptions& options) {
  const auto threads = parse_decimal(options.threads.value_or("1")).value_or(0);
  if (threads == 0 || threads > kMostThreads) throw Failure("--threads takes a number from 1 to 256");
  GateSettings gate{.threads = static_cast<unsigned>(threads),
                    .captures_one_namespace = options.capture || options.netns,
                    .balancers = options.balancers};
  gate.store = store_settings(options);
  for (const auto& range : options.balancers) policy::AddressRange::parse(range).value();
  if (options.control && !options.control->empty())
    gate.ctl_flags = "--control " + policy::shell_word(std::filesystem::absolute(*options.control).string());

  if (options.listen_tls.empty() && !options.tls_cert && !options.tls_key && !options.client_ca) return gate;
  if (options.listen_tls.empty() || !options.tls_cert || !options.tls_key) {
    throw Failure("a TLS listener needs all of --listen-tls, --tls-cert and --tls-key");
  }
  gate.listener_tls = {*options.tls_cert, *options.tls_key, options.client_ca};
  return gate;
}

// Reloads when told to or when a file changes, until a signal says to stop. Gives that signal.
// A reload that failed is tried again, since it may only lack a file that is not yet watched.
int keep_current(const ServeOptions& options, const Signals& signals, Actions& actions, FileWatch& watch) {
  auto pause = kFirstRetryPause;
  auto last_reload = Clock::now();
  for (;;) {
    auto files = actions.policy_files();
    for (auto& file : options.tls_files()) files.push_back(std::move(file));
    watch.watch(files);
    const int signal = signals.next(kWatchInterval);
    if (Signals::means_stop(signal)) return signal;
    const bool failing = actions.last_reload_failed();
    if (!failing) pause = kFirstRetryPause;
    const bool retry = signal != SIGHUP && !watch.has_settled_change();
    if (retry && (!failing || !watch.is_quiet() || Clock::now() < last_reload + pause)) continue;
    watch.accept();
    const auto* asked_by = signal == SIGHUP ? "signal" : "file";
    const auto outcome = actions.reload(retry ? "retry" : asked_by);
    last_reload = Clock::now();
    pause = retry ? std::min(2 * pause, kLongestRetryPause) : kFirstRetryPause;
    if (outcome) diagnostics::info(*outcome);
    if (!outcome && outcome.error().code != EALREADY) diagnostics::error(outcome.error().message);
  }
}

void drain(const Signals& signals, GateSupervisor& gate, Duration timeout) {
  if (!gate.drain()) return;
  const auto give_up_at = Clock::now() + timeout;
  while (Clock::now() < give_up_at) {
    const auto status = gate.status();
    if (!status || status->connections == 0 || Signals::means_stop(signals.next(kDrainInterval))) return;
  }
}

bool has_commands(const policy::Policy& policy) {
  const auto has_command = [](const auto& credential) { return !credential->from.command.empty(); };
  return !policy.alerts.command.empty() || std::ranges::any_of(policy.credentials, has_command);
}

// The supervisor needs no capability once its sockets and its log are open, but a command may.
void drop_capabilities(const policy::Policy& policy) {
  if (has_commands(policy)) return;
  sandbox::drop_privileges();
  for (const auto& file : policy.named_files) {
    if (::access(file.path.c_str(), R_OK) == 0 || errno != EACCES) continue;
    diagnostics::warn("weir keeps no capability, so it cannot read " + file.path +
                      "; let its user read that file");
  }
}

audit::JsonMembers gate_protection_members(const GateProtections& gate, const Capture& capture,
                                           const policy::Policy& policy) {
  audit::JsonMembers members;
  members.flag("seccomp", gate.no_seccomp.empty())
      .flag("no_new_privs", true)
      .text("capabilities", "none")
      .number("landlock", gate.landlock_abi);
  if (gate.landlock_abi > 0) {
    members.texts("read", std::vector<std::string>(kGateReadableFiles.begin(), kGateReadableFiles.end()))
        .texts("write", std::vector<std::string>());
  }
  return members.flag("capture", capture.is_in_force()).flag("command_process", has_commands(policy));
}

}  // namespace

int serve(const ServeOptions& options) {
  auto settings = gate_settings(options);
  const auto drain_time = parse_duration(options.drain.value_or(kUsualDrain)).value();
  const auto attribution = attribution_members(options.labels);
  FileWatch watch;
  auto loaded = LoadedPolicy::load(options.sources, {.leaves_out_listed_names = true});
  const auto policy = loaded.policy;
  warn_of_unused_host_proxy(*policy);
  watch.watch(options.sources.files());
  GateSupervisor gate;
  const Signals signals(gate.ended_descriptor());

  auto bound = bind_listeners(options);
  const auto check = [&options, limit = ReloadCheck(policy),
                      exposed = bound.exposed](const policy::Policy& next) {
    refuse_unasked_anonymity(options, exposed, next);
    if (next.network.ask.is_on() && !options.control)
      throw Failure("the policy asks, but nobody could answer; give \"weir serve\" a socket with --control");
    limit(next);
  };
  check(*policy);
  const Capture capture(options, bound);
  settings.other_listeners = bound.metrics_address;
  const auto state = options.state ? std::make_unique<ContainmentFile>(*options.state) : nullptr;
  const auto control_socket = options.control ? std::make_unique<ControlSocket>(*options.control) : nullptr;
  auto log = audit::LogOptions::from(policy->audit, options.log.value_or("-"), audit::new_run_id());
  log.attribution = attribution;
  gate.open_log(log);
  drop_capabilities(*policy);  // before the first thread, since each has its own
  const auto protections =
      gate_protection_members(gate.set_up(std::move(settings), *policy), capture, *policy);
  for (const auto& warning : gate.prepare(std::exchange(loaded, {}))) diagnostics::warn(warning);
  gate.activate(*policy);
  auto actions = std::make_unique<Actions>(
      gate, Reloadable{options.sources, policy, check}, state.get(),
      options.state ? std::optional(ApprovalFile::of_gate(*options.state)) : std::nullopt);

  const auto members =
      start_members(*policy).members() + "," + bound.addresses.object("protections", protections).members();
  gate.record({.event = audit::Event::start, .extra = members}).value();
  std::string error;
  try {
    actions->apply_approvals();
    gate.listen(std::move(bound.listeners));
    const auto control =
        control_socket ? std::make_unique<ControlServer>(*control_socket, *actions) : nullptr;
    for (const auto& line : bound.announcements) diagnostics::info(line);
    if (keep_current(options, signals, *actions, watch) == SIGTERM) drain(signals, gate, drain_time);
  } catch (const Failure& failure) {
    error = failure.what();
  }
  actions.reset();  // its last records come before `exit`
  if (const auto stopped = gate.stop(); !stopped) error = stopped.error().message;
  const int code = error.empty() ? 0 : kExitGateDied;
  if (!error.empty()) diagnostics::error(error);
  gate.record({.event = audit::Event::exit,
               .error = error,
               .extra = audit::JsonMembers().number("exit_code", code).members()})
      .value();
  return code;
}

}  // namespace weir::app
