#include <algorithm>
#include <csignal>

#include "audit/alert_command.hpp"
#include "audit/runs.hpp"
#include "base/descriptor_limit.hpp"
#include "base/diagnostics.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/control/control_socket.hpp"
#include "cli/control/file_watch.hpp"
#include "cli/serve/capture.hpp"
#include "cli/serve/command_runner.hpp"
#include "cli/serve/confine.hpp"
#include "cli/serve/listeners.hpp"
#include "cli/start_record.hpp"
#include "proxy/metrics.hpp"

namespace weir::cli {
namespace {

constexpr std::uint64_t kMostThreads = 256;
constexpr const char* kUsualDrain = "8s";
constexpr Duration kWatchInterval{500};
constexpr Duration kFirstRetryPause{1000}, kLongestRetryPause{30'000};
constexpr Duration kDrainInterval{10};

// The signals that `serve` acts on. They are blocked, so make this before any thread.
class Signals {
 public:
  Signals() {
    sigemptyset(&set_);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) sigaddset(&set_, signal);
    ::pthread_sigmask(SIG_BLOCK, &set_, nullptr);
    sigdelset(&set_, SIGPIPE);
  }

  // Negative if none came in that time, which is less than a second.
  int next(Duration patience) const {
    const timespec wait{0, std::chrono::nanoseconds(patience).count()};
    return ::sigtimedwait(&set_, nullptr, &wait);
  }

 private:
  sigset_t set_{};
};

proxy::Gate::Options gate_options(const ServeOptions& options) {
  const auto threads = parse_decimal(options.threads.value_or("1")).value_or(0);
  if (threads == 0 || threads > kMostThreads) throw Failure("--threads takes a number from 1 to 256");
  proxy::Gate::Options gate{.threads = static_cast<unsigned>(threads),
                            .captures_one_namespace = options.capture || options.netns};
  for (const auto& range : options.balancers)
    gate.balancers.push_back(policy::AddressRange::parse(range).value());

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
    if (signal == SIGINT || signal == SIGTERM) return signal;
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

void drain(const Signals& signals, Actions& actions, const proxy::Gate& gate, Duration patience) {
  actions.drain();
  const auto give_up_at = Clock::now() + patience;
  while (*gate.connection_count() > 0 && Clock::now() < give_up_at) {
    if (const int signal = signals.next(kDrainInterval); signal == SIGINT || signal == SIGTERM) return;
  }
}

void record(audit::Log& log, audit::Event event, const std::string& members) {
  if (!log.write({.event = event, .extra = members})) throw Failure(log.failure());
}

int serve(const ServeOptions& options) {
  auto settings = gate_options(options);
  const auto drain_time = parse_duration(options.drain.value_or(kUsualDrain)).value();
  const auto policy = options.policy.load();
  warn_of_unused_host_proxy(*policy);
  FileWatch watch;
  if (const auto file = options.policy.sources().file) watch.watch({*file});
  CommandRunner commands(*policy);
  settings.run_command = commands.for_purpose(CommandRunner::Purpose::credential);
  raise_descriptor_limit();
  const Signals signals;

  auto bound = bind_listeners(options);
  const auto check = [&options, &commands, policy, exposed = bound.exposed](const policy::Policy& loaded) {
    refuse_unasked_anonymity(options, exposed, loaded);
    commands.refuse_new_commands(loaded);
    refuse_new_tool_presets(*policy, loaded);
  };
  check(*policy);
  Capture capture(options, bound);
  settings.other_listeners = bound.metrics_address;
  const auto state = options.state ? std::make_unique<ContainmentFile>(*options.state) : nullptr;
  const auto control_socket = options.control ? std::make_unique<ControlSocket>(*options.control) : nullptr;
  const auto log =
      audit::Log::open(audit::LogOptions::from(policy->audit, options.log.value_or("-"), audit::new_run_id()))
          .value();

  auto protections = confine(*policy, options);
  protections.flag("capture", capture.is_in_force()).flag("command_process", commands.is_running());

  const audit::AlertCommand alerts(policy->alerts.command, *log,
                                   commands.for_purpose(CommandRunner::Purpose::alert));
  std::unique_ptr<proxy::Metrics> metrics;
  proxy::Gate gate(policy, *log, std::move(settings));
  Actions actions(gate, *log, {options.policy.sources(), policy, check, kCureForDeniedFile}, state.get());
  if (bound.metrics)
    metrics = std::make_unique<proxy::Metrics>(std::move(bound.metrics), *log, gate.connection_count());

  record(
      *log, audit::Event::start,
      start_members(*policy).members() + "," + bound.addresses.object("protections", protections).members());
  gate.start(std::move(bound.listeners));
  {
    const RefusalRecorder refusals(capture.take_refusals(), *log);
    const auto control = control_socket ? std::make_unique<ControlServer>(*control_socket, actions) : nullptr;
    if (metrics) metrics->set_ready(true);
    for (const auto& line : bound.announcements) diagnostics::info(line);
    const int signal = keep_current(options, signals, actions, watch);
    if (metrics) metrics->set_ready(false);
    if (signal == SIGTERM) drain(signals, actions, gate, drain_time);
  }
  gate.stop();
  record(*log, audit::Event::exit, audit::JsonMembers().number("exit_code", kExitYes).members());
  return kExitYes;
}

}  // namespace

Command serve_command() {
  const auto options = std::make_shared<ServeOptions>();
  Command command{
      .name = "serve",
      .summary = "Run the gate alone: a proxy for HTTP, CONNECT and SOCKS5, and a resolver",
      .examples =
          "  weir serve --allow example.com\n"
          "  weir serve -p policy.yaml --listen 0.0.0.0:3128 --log audit.jsonl --control gate.sock"};
  options->policy.add_to(command);
  command.options.insert(
      command.options.end(),
      {{"--listen", &options->listen, "ADDR:PORT",
        "Where the proxy listens (default 127.0.0.1:3128; :PORT is everywhere); may be repeated"},
       {"--dns", &options->dns, "ADDR:PORT", "Also answer DNS here, over UDP and TCP; may be repeated"},
       {"--log", &options->log, "FILE", "The audit log (default -, standard output)"},
       {"--threads", &options->threads, "N", "Event loops (default 1)"},
       {"--anonymous", &options->anonymous, "",
        "Serve whoever can connect, beyond loopback or with credentials"},
       {"--netns", &options->netns, "PATH",
        "Be the only way out of this network namespace, which has just lo"},
       {"--capture", &options->capture, "",
        "Serve what \"weir netns capture\" turns aside, on ports 61081 and 61053"},
       {"--listen-tls", &options->listen_tls, "ADDR:PORT", "A proxy port behind TLS; may be repeated"},
       {"--tls-cert", &options->tls_cert, "FILE", "Its certificate chain, in PEM"},
       {"--tls-key", &options->tls_key, "FILE", "Its key, in PEM"},
       {"--client-ca", &options->client_ca, "FILE", "The CA whose certificates name clients there"},
       {"--proxy-protocol", &options->balancers, "CIDR",
        "Balancers that send the PROXY protocol; may be repeated"},
       {"--metrics", &options->metrics, "ADDR:PORT", "Serve /metrics, /healthz and /readyz here"},
       {"--control", &options->control, "SOCKET", "A Unix socket for \"weir ctl\""},
       {"--state", &options->state, "DIR", "Keeps quarantines and revocations across restarts"},
       {"--drain", &options->drain, "DURATION",
        std::string("How long SIGTERM waits for open connections (default ") + kUsualDrain + ")"}});
  command.run = [options] { return serve(*options); };
  return command;
}

}  // namespace weir::cli
