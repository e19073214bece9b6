#include "base/program.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>

#include "base/fd.hpp"
#include "base/file.hpp"

namespace weir {
namespace {

Result<pid_t> spawn(const std::vector<std::string>& words, const Fd& input) {
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_adddup2(&files, input.get(), STDIN_FILENO);
  ::posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  ::posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  ::posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);

  sigset_t none, all;
  ::sigemptyset(&none);
  ::sigfillset(&all);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setsigmask(&attributes, &none);
  ::posix_spawnattr_setsigdefault(&attributes, &all);
  ::posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);

  const auto arguments = c_strings(words);
  pid_t child = 0;
  const int failure =
      ::posix_spawnp(&child, arguments.front(), &files, &attributes, arguments.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  if (failure == 0) return child;
  errno = failure;
  return errno_error("cannot run " + words.front());
}

}  // namespace

Result<> run_program(const std::vector<std::string>& words, std::string_view input, Duration patience) {
  // A file, so that a program that reads nothing holds nobody up.
  const Fd file(::memfd_create("input", MFD_CLOEXEC));
  if (!file || !write_all(file.get(), input) || ::lseek(file.get(), 0, SEEK_SET) != 0) {
    return errno_error("cannot prepare the input of " + words.front());
  }
  const auto child = spawn(words, file);
  if (!child) return child.error();

  const Fd handle(static_cast<int>(::syscall(SYS_pidfd_open, *child, 0)));
  pollfd ended{handle.get(), POLLIN, 0};
  const bool in_time = ::poll(&ended, 1, static_cast<int>(patience.count())) > 0;
  if (!in_time) ::kill(-*child, SIGKILL);
  int status = 0;
  ::waitpid(*child, &status, 0);
  if (status == 0) return {};
  if (!in_time) return Error{fmt::format("{} took longer than {} ms", words.front(), patience.count())};
  return Error{WIFEXITED(status) ? fmt::format("{} exited with {}", words.front(), WEXITSTATUS(status))
                                 : fmt::format("{} died of signal {}", words.front(), WTERMSIG(status))};
}

std::vector<char*> c_strings(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const auto& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace weir
