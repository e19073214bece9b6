#include "launcher/box_supervisor.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <system_error>

#include "audit/json.hpp"
#include "base/units.hpp"
#include "launcher/canaries/canary_watcher.hpp"
#include "launcher/git/hidden_files.hpp"
#include "launcher/limits/runtime_hints.hpp"
#include "launcher/overlay/stage.hpp"
#include "launcher/process/box.hpp"
#include "launcher/process/command.hpp"
#include "launcher/stdio/streams.hpp"

namespace weir::launcher {
namespace {

using Kind = BoxMessage::Kind;
using Effect = Limit::Effect;

sigset_t set_of(std::initializer_list<int> signals) {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int signal : signals) ::sigaddset(&set, signal);
  return set;
}

// Threads that start later inherit the mask.
Fd catch_signals() {
  const auto caught =
      set_of({SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH, SIGTSTP, SIGCONT});
  // These would stop weir and leave the box running unwatched.
  const auto from_terminal = set_of({SIGTTIN, SIGTTOU});
  ::pthread_sigmask(SIG_BLOCK, &caught, nullptr);
  ::pthread_sigmask(SIG_BLOCK, &from_terminal, nullptr);
  return must_open(::signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK), "cannot catch signals");
}

}  // namespace

void let_next_sigterm_through() {
  const auto sigterm = set_of({SIGTERM});
  const timespec at_once{};
  ::sigtimedwait(&sigterm, nullptr, &at_once);  // one that is waiting was meant for the command
  ::pthread_sigmask(SIG_UNBLOCK, &sigterm, nullptr);
}

int BoxOutcome::exit_code() const {
  if (was_terminated) return 128 + SIGTERM;
  if (!error.empty()) return kExitFailed;
  for (const auto& limit : hits) {
    if (limit.hit == Effect::ends || (limit.hit == Effect::refuses && wait_status != 0)) return kExitLimit;
  }
  const int status = wait_status.value();
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

struct BoxSupervisor::State {
  State(const Launch& what, audit::WriteRecord write, SocketOwners& socket_owners, InitProcess init)
      : launch(what),
        write_record(std::move(write)),
        owners(socket_owners),
        stages(prepare_stages(launch.run, launch.files)),
        limits(launch.limits, launch.host, launch.run.id, DiskMeter(launch.files, stages),
               HomeMeter(launch.files.lasting_home, launch.home_size)),
        streams(launch.limits.output, launch.sanitize, launch.diverts_streams),
        box(std::move(init), {launch.host.uid, launch.host.gid, launch.host.landlock_abi,
                              layout_of(launch.files), stages, launch.command, launch.host_ports,
                              streams.plan(), limits.restraints(), launch.host.nested, launch.ssh_agent}) {}

  ~State() { owners.attach({}, -1); }

  void watch_until_the_end(int gate_ended) {
    while (!outcome.wait_status && !ended_by_limit) {
      std::array<pollfd, 4> events = {{{box.init().fd(), POLLIN},
                                       {signals.get(), POLLIN},
                                       {gate_ended, POLLIN},
                                       {streams.output().on_cut.fd(), POLLIN}}};
      const auto pause = std::chrono::ceil<Duration>(limits.next_check() - Clock::now());
      ::poll(events.data(), events.size(), static_cast<int>(std::max<Duration::rep>(pause.count(), 0)));
      if (events[2].revents != 0) throw Failure("the gate has died");
      if (events[1].revents != 0) handle_signal();
      if (events[0].revents != 0) hear_from_box();
      if (outcome.wait_status || events[3].revents != 0 || Clock::now() >= limits.next_check()) {
        check_limits(outcome.wait_status.has_value());
      }
    }
  }

  void hear_from_box() {
    const auto message = box.init().receive();
    if (!message || message->kind == Kind::failed) {
      throw Failure("the box's first process has died" + (message ? ": " + message->text : ""));
    }
    if (message->kind == Kind::exited) outcome.wait_status = message->number;
    if (message->kind == Kind::kept_running) {
      const auto allowed = format_duration(Duration(message->number)) + " while suspended";
      record_hit({"cpu_time", allowed, "supervisor", Effect::ends}, "do not suspend this command");
    }
    if (message->kind == Kind::stopped && streams.terminal() != nullptr) answer_stop(message->number);
  }

  // weir suspends only at the user's wish, or a box could stop its own supervisor. Any other stop would
  // leave the terminal to a command that reads no key. One that may not read it would stop again at once.
  void answer_stop(int signal) {
    if (streams.terminal()->was_asked_to_suspend()) return suspend();
    if (signal != SIGTTIN && signal != SIGTTOU) box.init().send({Kind::signal, SIGCONT});
  }

  void handle_signal() {
    signalfd_siginfo caught{};
    if (::read(signals.get(), &caught, sizeof caught) < 0) return;
    const auto signal = static_cast<int>(caught.ssi_signo);
    if (signal == SIGTSTP) return suspend();
    if (signal == SIGCONT && streams.terminal() != nullptr) streams.terminal()->take();
    if (signal == SIGWINCH || signal == SIGCONT) return streams.copy_terminal_size();
    box.init().send({Kind::signal, signal});
  }

  // The whole box stops with weir, which could not watch it meanwhile.
  void suspend() {
    box.init().send({Kind::suspend});
    if (auto* terminal = streams.terminal()) terminal->release();
    const auto stop = set_of({SIGTSTP});
    ::pthread_kill(::pthread_self(), SIGTSTP);
    ::pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);  // returns when weir is continued
    ::pthread_sigmask(SIG_BLOCK, &stop, nullptr);
    if (auto* terminal = streams.terminal()) terminal->take();
    box.init().send({Kind::resume});
  }

  // This waits for whoever reads the output, so a further SIGTERM may end it.
  void deliver_last_output() {
    const auto has_sigterm = [this] {
      bool found = false;
      for (signalfd_siginfo caught{}; ::read(signals.get(), &caught, sizeof caught) > 0;)
        found |= caught.ssi_signo == SIGTERM;
      return found;
    };
    has_sigterm();  // those that were meant for the command
    streams.finish(has_sigterm);
    outcome.was_terminated = streams.output().abandoned;
    if (const int code = streams.output().write_error; code != 0 && outcome.error.empty())
      outcome.error = "the command's output is lost: " + std::generic_category().message(code);
  }

  void check_limits(bool last) {
    const auto status = outcome.wait_status.value_or(0);
    const Limits::Signs signs{streams.output().cut, WIFSIGNALED(status) && WTERMSIG(status) == SIGXFSZ};
    for (const auto& limit : limits.check(signs, last)) {
      ended_by_limit = ended_by_limit || limit.hit == Effect::ends;
      record_hit(limit, fmt::format("--limit {}=MORE", limit.key));
    }
  }

  void record_hit(const Limit& limit, std::string_view hint) {
    constexpr std::array<std::string_view, 4> kConsequences = {"the box is slowed down",
                                                               "the box has room for no more",
                                                               "the box is refused more", "the box is ended"};
    const auto same = [&](const Limit& earlier) { return earlier.key == limit.key; };
    std::erase_if(outcome.hits, same);
    outcome.hits.push_back(limit);
    audit::JsonMembers more;
    more.text("value", limit.value);
    write_record({.event = audit::Event::limit,
                  .limit = limit.key,
                  .detail = fmt::format("the {} limit of {} was hit: {}", limit.key, limit.value,
                                        kConsequences.at(static_cast<std::size_t>(*limit.hit))),
                  .hint = hint,
                  .alert = true,
                  .extra = more.members()});
  }

  const Launch& launch;
  const audit::WriteRecord write_record;
  SocketOwners& owners;
  std::map<std::string, std::string> stages;
  Limits limits;
  Streams streams;
  Box box;  // after those two, so that it is dead before they wait for it

  Box::Inside inside;
  std::string no_capture;
  Fd socket_table;
  Fd signals;
  std::optional<CallWatcher> watcher;
  Publisher publisher{box.sockets()};
  BoxOutcome outcome;
  bool ended_by_limit = false;
};

BoxSupervisor::BoxSupervisor(const Launch& launch, audit::WriteRecord write_record, SocketOwners& owners,
                             InitProcess init)
    : state_(std::make_unique<State>(launch, std::move(write_record), owners, std::move(init))) {}

BoxSupervisor::~BoxSupervisor() = default;

netns::SealedNetwork BoxSupervisor::provision(std::vector<PlacedFile> files, Environment environment) {
  auto& state = *state_;
  add_runtime_hints(state.launch.limits, state.launch.files, files, environment);
  state.signals = catch_signals();
  auto network = state.box.send_provisions(std::move(files), environment);
  state.socket_table = std::move(network.socket_table);
  state.no_capture = network.no_capture;
  for (const auto port : state.launch.published) publish(port).value();
  return network;
}

Result<> BoxSupervisor::publish(PublishedPort port) {
  const auto allowed = check_publishable(port.in_box, state_->launch.host_ports);
  return allowed ? state_->publisher.add(port) : allowed;
}

void BoxSupervisor::set_quarantined(bool is_quarantined) {
  state_->publisher.set_quarantined(is_quarantined);
}

std::vector<Fd> BoxSupervisor::take_diverted_streams() {
  return state_->streams.take_diverted();
}

Protections BoxSupervisor::await_confinement(ExecListener on_exec) {
  auto& state = *state_;
  state.inside = state.box.await_confinement();
  const bool observes_calls = static_cast<bool>(state.inside.listener);
  state.owners.attach(std::move(state.socket_table), state.inside.proc.get());
  state.watcher.emplace(std::move(state.inside.listener), state.inside.root.get(), state.owners,
                        state.write_record, state.launch.files, state.launch.host, kMaxExecRecords,
                        std::move(on_exec));
  return {state.no_capture, state.launch.host.landlock_abi, observes_calls, state.limits.in_force(),
          state.launch.host.nested};
}

bool BoxSupervisor::can_prompt() const {
  return state_->streams.can_prompt();
}

Fd BoxSupervisor::take_denial_file() {
  return std::move(state_->inside.denial_file);
}

BoxOutcome BoxSupervisor::run(int gate_ended, Prompt* prompt) try {
  auto& state = *state_;
  const auto started = Clock::now();
  const auto& launch = state.launch;
  const SkipWorktreeMarks marks(launch.host, launch.files, state.inside.root.get(), state.stages);
  const ScratchWatch scratch(launch.files, state.inside.root.get());
  const CanaryWatcher canaries(launch.canaries.files, state.inside.root.get(), state.write_record);
  state.streams.start(std::move(state.inside.terminal), prompt);
  state.limits.start(state.inside.proc.get(), state.inside.root.get(), std::move(state.inside.init_io));
  state.box.go();
  try {
    state.watch_until_the_end(gate_ended);
  } catch (const Failure& failure) {
    state.outcome.error = failure.what();
  }

  const auto used = state.box.finish();
  state.outcome.duration = std::chrono::duration_cast<Duration>(Clock::now() - started);
  state.outcome.exec_error = state.box.exec_error();
  state.publisher.close();
  state.watcher->finish();
  state.deliver_last_output();
  // The last of the output may have passed its limit only now.
  if (state.streams.output().cut) state.check_limits(true);

  state.outcome.last_output = state.streams.last_output();
  state.outcome.undelivered = state.streams.undelivered();
  state.outcome.dropped = scratch.dropped();
  state.outcome.usage = state.limits.usage(used);
  state.outcome.executed = state.watcher->executed();
  return state.outcome;
} catch (...) {
  if (prompt != nullptr) state_->streams.finish([] { return true; });  // before the caller destroys it
  throw;
}

}  // namespace weir::launcher
