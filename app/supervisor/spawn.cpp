#include "app/supervisor/spawn.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "base/kernel.hpp"

namespace weir::app {
namespace {

// The gate gets no other. Each configures a library of the gate's, or stands in a policy for "~".
constexpr std::array kGateVariables = {
    "HOME",         "WEIR_DEBUG",           "LD_LIBRARY_PATH", "LD_PRELOAD",
    "OPENSSL_CONF", "OPENSSL_CONF_INCLUDE", "OPENSSL_MODULES", "RES_OPTIONS",
    "ASAN_OPTIONS", "TSAN_OPTIONS",         "UBSAN_OPTIONS"};

// A terminal would let the gate read what the user types, so it keeps no standard stream.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr int kLastClosedStream = STDOUT_FILENO;  // a sanitizer reports on standard error
#else
constexpr int kLastClosedStream = STDERR_FILENO;
#endif

}  // namespace

pid_t spawn_weir_as(const char* name, int first_socket, int second_socket) {
  const auto step = fmt::format("cannot start {} from /proc/self/exe", name);
  // Above the numbers that they are given, so that neither takes the other's place.
  const auto above = [&](int socket) {
    return must_open(::fcntl(socket, F_DUPFD_CLOEXEC, kFirstDescriptor + 2), step);
  };
  const Fd first = above(first_socket), second = above(second_socket);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int stream = 0; stream <= kLastClosedStream; ++stream)
    posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
  posix_spawn_file_actions_adddup2(&actions, first.get(), kFirstDescriptor);
  posix_spawn_file_actions_adddup2(&actions, second.get(), kFirstDescriptor + 1);
  posix_spawn_file_actions_addclosefrom_np(&actions, kFirstDescriptor + 2);

  // Signals are the supervisor's, also those for a whole process group or cgroup.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigmask(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);

  // A turn of the gate's loop frees and reuses far more blocks than the seven that malloc keeps at hand.
  std::vector<std::string> variables = {"GLIBC_TUNABLES=glibc.malloc.tcache_count=128"};
  for (const char* variable : kGateVariables) {
    if (const char* value = std::getenv(variable)) variables.push_back(fmt::format("{}={}", variable, value));
  }
  const std::vector<std::string> words = {name};
  pid_t process = 0;
  const int failure = ::posix_spawn(&process, "/proc/self/exe", &actions, &attributes,
                                    c_strings(words).data(), c_strings(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = failure;
  must(-failure, step);
  return process;
}

}  // namespace weir::app
