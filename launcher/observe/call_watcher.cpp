#include "launcher/observe/call_watcher.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <array>
#include <cerrno>
#include <climits>
#include <span>
#include <utility>

#include "audit/json.hpp"
#include "audit/masking.hpp"
#include "base/diagnostics.hpp"
#include "base/text.hpp"
#include "launcher/files/path.hpp"
#include "launcher/observe/ancestry.hpp"
#include "launcher/overlay/folder_moves.hpp"

namespace weir::launcher {
namespace {

// Linux 6.6: the caller and the listener hand one CPU to each other, with no trip through the scheduler.
constexpr unsigned long kSetListenerFlags = _IOW('!', 4, __u64);
constexpr unsigned long kWakeOnSameCpu = 1;

// As much as is mapped.
std::string_view read_memory(const seccomp_notif& call, std::uint64_t address, std::span<char> into) {
  const iovec local{into.data(), into.size()};
  const iovec remote{reinterpret_cast<void*>(address), into.size()};
  const auto count = ::process_vm_readv(static_cast<pid_t>(call.pid), &local, 1, &remote, 1, 0);
  return {into.data(), count > 0 ? static_cast<std::size_t>(count) : 0};
}

std::string read_text(const seccomp_notif& call, std::uint64_t address) {
  std::array<char, PATH_MAX + 1> buffer;
  auto text = read_memory(call, address, std::span(buffer).first(256));
  if (text.find('\0') == std::string_view::npos) text = read_memory(call, address, buffer);
  return std::string(text.substr(0, text.find('\0')));
}

// A search of PATH tries one folder after another. When in doubt, as with a path through the box's
// /proc/self, which means nothing here, the answer is no.
bool is_surely_missing(int root, const std::string& path) {
  if (open_at(root, path, O_PATH, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS)) return false;
  if (errno != ELOOP) return errno == ENOENT;
  const auto folder = open_at(root, parent_of(path), O_PATH | O_DIRECTORY, RESOLVE_IN_ROOT);
  return folder && !status_at(folder.get(), std::string(name_of(path))) && errno == ENOENT;
}

}  // namespace

CallWatcher::CallWatcher(Fd listener, int root, SocketOwners& owners, const audit::WriteRecord& write_record,
                         const FilePlan& files, const HostSystem& host, std::uint64_t max_records,
                         ExecListener on_exec)
    : listener_(std::move(listener)),
      host_proc_(must_open(open_at(AT_FDCWD, "/proc", O_PATH), "cannot open /proc")),
      root_(root),
      owners_(owners),
      write_record_(write_record),
      files_(files),
      max_records_(max_records),
      host_(host),
      on_exec_(std::move(on_exec)),
      box_level_(process_numbers(read_at(host_proc_.get(), "self/status").value_or("")).size()) {
  if (!listener_) return;
  ::ioctl(listener_.get(), kSetListenerFlags, kWakeOnSameCpu);
  thread_ = std::thread([this] { watch(); });
}

void CallWatcher::finish() {
  stop_.raise();
  if (thread_.joinable()) thread_.join();
}

void CallWatcher::watch() {
  std::array<pollfd, 2> events = {{{listener_.get(), POLLIN, 0}, {stop_.fd(), POLLIN, 0}}};
  for (;;) {
    if (::poll(events.data(), events.size(), -1) < 0) continue;
    if (events[1].revents != 0 || (events[0].revents & POLLHUP) != 0) return;
    seccomp_notif call{};
    if ((events[0].revents & POLLIN) == 0 || ::ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
      continue;

    seccomp_notif_resp answer{.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    std::optional<Exec> exec;
    if (call.data.nr == SYS_execve || call.data.nr == SYS_execveat) {
      known_threads_ = {};
      exec = read_exec(call);
    } else if (call.data.nr == SYS_connect) {
      note_connect(call);
    } else {
      answer = {.id = call.id, .error = -EPERM};
      explain_refused_namespace(call);
    }
    // Before the call goes on, so that a command is in the log ahead of its connections.
    if (exec) record(*exec);
    if (exec) explain_folder_move(call, *exec);
    if (exec && on_exec_ && !exec->cut) on_exec_(exec->path, exec->words);
    ::ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_SEND, &answer);
  }
}

std::optional<CallWatcher::Exec> CallWatcher::read_exec(const seccomp_notif& call) const {
  const bool at_folder = call.data.nr == SYS_execveat;
  const auto* arguments = call.data.args + (at_folder ? 1 : 0);
  Exec exec{.path = read_text(call, arguments[0])};
  if (!exec.path.starts_with('/')) {
    const int folder = at_folder ? static_cast<int>(call.data.args[0]) : AT_FDCWD;
    const auto link =
        folder == AT_FDCWD ? fmt::format("{}/cwd", call.pid) : fmt::format("{}/fd/{}", call.pid, folder);
    exec.path = join(link_target(host_proc_.get(), link).value_or(""),
                     std::string_view(exec.path).substr(exec.path.starts_with("./") ? 2 : 0));
  } else {
    // A nested sandbox has a root of its own.
    const auto own =
        host_.nested ? open_at(host_proc_.get(), fmt::format("{}/root", call.pid), O_PATH) : Fd();
    if (is_surely_missing(host_.nested ? own.get() : root_, exec.path)) return {};
  }
  exec.pid = identify(call).value_or(Owner()).pid;
  exec.starter = starter_of(host_proc_.get(), std::to_string(call.pid), box_level_);
  exec.install_script = install_script_of(host_proc_.get(), std::to_string(call.pid));

  std::array<char, (kMaxExecWords + 1) * sizeof(std::uintptr_t)> buffer;
  auto pointers = read_memory(call, arguments[1], buffer);
  std::size_t room = kMaxExecBytes;
  while (const auto pointer = netns::plain_at<std::uintptr_t>(pointers).value_or(0)) {
    exec.cut = exec.words.size() == kMaxExecWords;
    if (exec.cut) break;
    const auto word = read_text(call, pointer);
    exec.words.push_back(word.substr(0, room));
    exec.cut = word.size() > room;
    if (exec.cut) break;
    room -= word.size();
    pointers.remove_prefix(sizeof pointer);
  }
  // Nothing can be read of a caller that was killed while it waited.
  if (exec.words.empty() && ::ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_ID_VALID, &call.id) != 0) return {};
  return exec;
}

void CallWatcher::record(const Exec& exec) {
  if (++executed_ > max_records_) return;
  audit::JsonMembers more;
  if (exec.starter != 0) more.number("ppid", exec.starter);
  if (!exec.install_script.empty()) more.text("install_script", exec.install_script);
  more.texts("argv", audit::mask_arguments(exec.words));
  write_record_({.event = audit::Event::exec,
                 .pid = exec.pid,
                 .program = name_of(exec.path),
                 .path = exec.path,
                 .detail = exec.cut ? "argv is cut short" : "",
                 .extra = more.members()});
}

void CallWatcher::explain_folder_move(const seccomp_notif& call, const Exec& exec) {
  if (has_explained_move_ || name_of(exec.path) != "git") return;
  const auto here = link_target(host_proc_.get(), fmt::format("{}/cwd", call.pid));
  const auto folder = here ? folder_that_git_cannot_move(files_, *here, exec.words) : std::nullopt;
  if (!folder) return;
  has_explained_move_ = true;
  diagnostics::warn(fmt::format("git mv {}: {}", printable(*folder), kFolderMoveAdvice));
}

std::optional<Owner> CallWatcher::identify(const seccomp_notif& call) const {
  return identify_process(host_proc_.get(), std::to_string(call.pid), box_level_);
}

void CallWatcher::explain_refused_namespace(const seccomp_notif& call) {
  if (std::exchange(has_explained_namespace_, true)) return;
  std::string_view cure = "to allow that: --nested";
  if (host_.uid == 0) cure = "to allow that, run weir as a user other than root, with --nested";
  if (host_.nested)
    cure = "--nested allows no cgroup namespace here, since in one the box could change its own cgroups";
  diagnostics::warn(fmt::format("{} was refused a namespace for a sandbox of its own; {}",
                                printable(identify(call).value_or(Owner{0, "a program"}).program), cure));
}

void CallWatcher::note_connect(const seccomp_notif& call) {
  SocketAddress address;
  read_memory(call, call.data.args[1], {reinterpret_cast<char*>(&address.storage), sizeof address.storage});
  const auto destination = Endpoint::from_socket_address(address.get());
  if (!destination) return;
  const auto descriptor = std::to_string(static_cast<int>(call.data.args[0]));
  auto& thread = known_threads_[call.pid % known_threads_.size()];
  struct stat socket{};
  const auto finds_socket = [&] {
    return ::fstatat(thread.descriptors.get(), descriptor.c_str(), &socket, 0) == 0;
  };
  if (thread.id != call.pid || !finds_socket()) {
    auto owner = identify(call);
    if (!owner) return;
    thread = {call.pid, open_at(host_proc_.get(), fmt::format("{}/fd", call.pid), O_PATH), std::move(*owner)};
    finds_socket();
  }
  owners_.note_connect(socket.st_ino, *destination, thread.owner);
}

}  // namespace weir::launcher
