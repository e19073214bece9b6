#include "bench/wall_time.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>

#include <future>

#include "base/result.hpp"
#include "tests/lab/files.hpp"

namespace weir::bench {
namespace {

// Not lab::run, whose fork and collecting thread would add a millisecond to a command that takes five.
double spawn_and_wait(const lab::Words& command, const std::string& folder) {
  const auto output = output_of_last_command();
  std::vector<char*> argv(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) argv[i] = const_cast<char*>(command[i].c_str());
  posix_spawn_file_actions_t actions{};
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT | O_TRUNC,
                                     0600);
  ::posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);

  const auto start = Clock::now();
  int status = -1;
  if (pid_t pid = 0; ::posix_spawnp(&pid, argv[0], &actions, nullptr, argv.data(), environ) == 0)
    ::waitpid(pid, &status, 0);
  const auto seconds = seconds_since(start);
  ::posix_spawn_file_actions_destroy(&actions);
  if (status != 0) throw Failure(fmt::format("{} failed:\n{}", command[0], lab::read_text(output)));
  return seconds;
}

}  // namespace

std::string output_of_last_command() {
  return lab::scratch_path() + "/output";
}

double wall_seconds(const Effort& effort, const lab::Words& command, const std::string& folder) {
  // A command inherits its cores from the thread that starts it.
  const auto on_both_cores = [&] {
    cpu_set_t cores{};
    for (const auto& core : {effort.proxy_core, effort.load_core}) CPU_SET(std::stoul(core), &cores);
    ::sched_setaffinity(0, sizeof cores, &cores);
    return spawn_and_wait(command, folder);
  };
  return std::async(std::launch::async, on_both_cores).get();
}

}  // namespace weir::bench
