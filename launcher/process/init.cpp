#include "launcher/process/init.hpp"

#include <fcntl.h>
#include <linux/sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <csignal>
#include <future>

#include "base/diagnostics.hpp"
#include "base/kernel.hpp"
#include "base/text.hpp"
#include "launcher/files/root.hpp"
#include "launcher/process/command.hpp"
#include "launcher/process/handover.hpp"
#include "launcher/process/init_loop.hpp"
#include "launcher/process/init_process.hpp"
#include "launcher/process/namespaces.hpp"
#include "launcher/process/seccomp.hpp"
#include "sandbox/privileges.hpp"

namespace weir::launcher {
namespace {

using Kind = BoxMessage::Kind;

// Returns the command's environment.
std::vector<std::string> receive_provisions(Root& root, const BoxChannel& supervisor) {
  for (PlacedFile file;;) {
    auto message = supervisor.receive();
    if (!message) ::_exit(kExitFailed);
    if (message->kind == Kind::environment) {
      const auto variables = split(message->text, '\0');
      return {variables.begin(), variables.end() - 1};
    }
    if (message->kind == Kind::content) {
      file.content = std::move(message->text);
      continue;
    }
    file.path = std::move(message->text);
    file.is_executable = message->number != 0;
    root.place(file);
  }
}

// Returns the master. The other side becomes the terminal of the box's session.
Fd open_terminal(const StreamPlan::Terminal& wanted, Fd& inside) {
  constexpr std::string_view kStep = "cannot make the box's terminal";
  auto master = must_open(open_at(AT_FDCWD, "/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK), kStep);
  must(::unlockpt(master.get()), kStep);
  inside = must_open(::ioctl(master.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC), kStep);
  must(::tcsetattr(inside.get(), TCSANOW, &wanted.mode), kStep);
  must(::ioctl(inside.get(), TIOCSWINSZ, &wanted.size), kStep);
  must(::ioctl(inside.get(), TIOCSCTTY, 0), kStep);
  return master;
}

Fd open_null() {
  return must_open(open_at(AT_FDCWD, "/dev/null", O_RDWR), "cannot open /dev/null");
}

void connect_streams(const StreamPlan& streams, const Fd& terminal) {
  const auto null = open_null();
  for (int stream = 0; stream < 3; ++stream) {
    int source = streams.descriptors.at(stream);
    if (source < 0) source = source == StreamPlan::kTerminal ? terminal.get() : null.get();
    must(::dup2(source, stream), "cannot connect the box's standard streams");
  }
}

pid_t fork_into(int cgroup) {
  if (cgroup < 0) return static_cast<pid_t>(must(::fork(), "cannot start the command"));
  clone_args arguments{
      .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = static_cast<std::uint64_t>(cgroup)};
  return static_cast<pid_t>(
      must(::syscall(SYS_clone3, &arguments, sizeof arguments), "cannot start the command in its cgroup"));
}

Root::Proc proc_for(const Blueprint& blueprint) {
  // Much of /proc asks only whether the writer is root, not whether it has a capability.
  if (blueprint.uid == 0) return Root::Proc::read_only;
  return blueprint.nested ? Root::Proc::whole : Root::Proc::masked;
}

// The mounts take some milliseconds, so all else is made beside them. Only this thread sends on the channel
// meanwhile, and only the other receives.
CommandSetup build(const Blueprint& blueprint, const BoxChannel& supervisor) {
  const auto users_mask = ::umask(022);
  std::optional<Root> root;
  BoxMessage denials{Kind::denial_file};
  auto mounted = std::async(std::launch::async, [&] {
    root.emplace(blueprint.files, blueprint.stages, proc_for(blueprint));
    if (blueprint.ssh_agent >= 0) root->listen(blueprint.ssh_agent, kSshAgentPath);
    if (auto file = root->place_live_file(kDenialFile)) denials.descriptors.push_back(std::move(file));
    return receive_provisions(*root, supervisor);
  });
  add_namespaces();
  auto network = netns::seal_network(blueprint.host_ports).value();
  // The box has no capabilities, and its own servers may want port 80.
  write_at(AT_FDCWD, "/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
  send_network(supervisor, std::move(network));
  BoxFilter filter({.fix_affinity = blueprint.restraints.affinity.has_value(),
                    .nested = blueprint.nested,
                    .cgroup_namespaces = blueprint.restraints.are_cgroups_sealed});

  auto environment = mounted.get();
  supervisor.send(denials);
  root->enter(blueprint.restraints.scratch_bytes);
  if (blueprint.nested) Root::keep_mount_points();
  ::umask(users_mask);
  return {std::move(environment), std::move(filter)};
}

pid_t build_and_start(const BoxChannel& supervisor, const BoxChannel& for_command) {
  const auto message = expect(supervisor, Kind::blueprint);
  const auto blueprint = to_blueprint(message);
  map_user(blueprint.uid, blueprint.gid);
  // This shuts its memory and descriptors to the box. Any earlier, it would have shut the maps to itself.
  must(::prctl(PR_SET_DUMPABLE, 0), "cannot shut /proc/1");
  const auto setup = build(blueprint, supervisor);

  BoxMessage ready{Kind::ready};
  for (const auto* path : {"/", "/proc"})
    ready.descriptors.push_back(must_open(open_at(AT_FDCWD, path, O_PATH), path));
  Fd terminal;
  if (blueprint.streams.terminal)
    ready.descriptors.push_back(open_terminal(*blueprint.streams.terminal, terminal));
  connect_streams(blueprint.streams, terminal);

  const pid_t command = fork_into(blueprint.restraints.cgroup);
  if (command == 0) become_command(blueprint, setup, for_command);
  sandbox::drop_privileges();
  supervisor.send(ready);
  return command;
}

}  // namespace

void run_init() {
  if (::getpid() != 1) {
    diagnostics::error("only weir run may start weir-init");
    ::_exit(kExitFailed);
  }
  const BoxChannel supervisor{Fd(kInitChannel)};
  try {
    // Should the supervisor have died before this, its channel has ended, to the same effect.
    must(::prctl(PR_SET_PDEATHSIG, SIGKILL), "cannot tie the box to weir");
    ::prctl(PR_SET_NAME, kInitName);
    must(::setsid(), "cannot make a session");
    sandbox::close_all_but({kInitChannel});
    must(::fcntl(kInitChannel, F_SETFD, FD_CLOEXEC), "cannot keep the channel from the command");

    auto channels = expect(supervisor, Kind::channels).descriptors;
    const pid_t command = build_and_start(supervisor, BoxChannel(std::move(channels.at(0))));
    // The command's streams must end when it closes them.
    connect_streams({}, {});
    run_init_loop(command, supervisor, BoxChannel(std::move(channels.at(1))));
  } catch (const std::exception& failure) {
    supervisor.send({Kind::failed, 0, failure.what()});
  }
  ::_exit(kExitFailed);
}

}  // namespace weir::launcher
