#include "proxy/credentials/secret_source.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>

#include "base/fd.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "proxy/limits.hpp"

namespace weir::proxy {
namespace {

using Source = policy::Credential::Source;
constexpr int kPollMilliseconds = 20;

// No shell, no input, and no stderr: a tool's complaint may quote the secret.
Result<pid_t> spawn(const std::vector<std::string>& command, int output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  // The working directory may be the box's to write, and tools read configuration from theirs.
  posix_spawn_file_actions_addchdir_np(&actions, "/");

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const auto& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  pid_t pid = 0;
  const int failed = ::posix_spawnp(&pid, words[0], &actions, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = failed;
  if (failed != 0) return errno_error("cannot run " + command[0]);
  return pid;
}

Result<std::string> output_of(const std::vector<std::string>& command, const std::stop_token& stop) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return errno_error("cannot make a pipe");
  Fd reading(ends[0]);
  const auto pid = spawn(command, Fd(ends[1]).get());
  if (!pid) return pid.error();
  ::fcntl(reading.get(), F_SETFL, O_NONBLOCK);

  std::string output;
  const auto give_up_at = Clock::now() + limits::kSecretCommandTime;
  for (int status = 0;;) {
    const auto ended = ::waitpid(*pid, &status, WNOHANG);
    std::array<char, 4096> block{};
    ssize_t size = -1;
    while (reading && output.size() <= limits::kSecretBytes &&
           (size = ::read(reading.get(), block.data(), block.size())) > 0) {
      output.append(block.data(), static_cast<std::size_t>(size));
    }
    if (size == 0) reading.reset();
    if (ended == *pid && status == 0) return output;
    if (ended != 0) return Error{command[0] + " failed; run it by hand to see why"};
    if (output.size() > limits::kSecretBytes || stop.stop_requested() || Clock::now() > give_up_at) break;
    pollfd more{reading.get(), POLLIN, 0};
    ::poll(&more, 1, reading ? kPollMilliseconds : 1);
  }
  ::kill(*pid, SIGKILL);
  ::waitpid(*pid, nullptr, 0);
  return Error{command[0] + " took more than 30 s, or printed more than 16 KiB"};
}

Result<std::string> read_source(const Source& source, const std::stop_token& stop) {
  if (source.kind == Source::Kind::command) return output_of(source.command, stop);
  if (source.kind == Source::Kind::file) return read_file(source.name, limits::kSecretBytes);
  if (const char* value = std::getenv(source.name.c_str())) return std::string(value);
  return Error{fmt::format("the variable {} is not set; export it before you start weir", source.name)};
}

}  // namespace

Result<std::string> fetch_secret(const policy::Credential& credential, const std::stop_token& stop) {
  const auto problem = [&](std::string_view what) {
    return Error{fmt::format("{}: credential {}: {}", credential.origin, credential.name, what)};
  };
  const auto text = read_source(credential.from, stop);
  if (!text) return problem(text.error().message);

  std::string_view secret = *text;
  if (secret.starts_with("\xef\xbb\xbf")) secret.remove_prefix(3);
  secret = trim(secret);
  if (secret.empty()) return problem("the secret is empty");
  if (secret.size() < limits::kShortestSecret || secret.size() > limits::kSecretBytes) {
    return problem("a secret must be from 4 bytes to 16 KiB long");
  }
  // A line end in it would start a header field of its own.
  if (std::any_of(secret.begin(), secret.end(), [](unsigned char c) { return c < ' ' || c == 0x7f; })) {
    return problem("the secret must be one line of UTF-8 without control characters");
  }
  return std::string(secret);
}

}  // namespace weir::proxy
