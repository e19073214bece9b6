// Runs a command, or a shell, in a fresh lab, with weir on the PATH.
//   in-lab [--unprivileged] [COMMAND...]
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <filesystem>

#include "tests/lab/lab.hpp"
#include "tests/lab/system_call.hpp"

int main(int argc, char** argv) try {
  using namespace weir::lab;
  const bool unprivileged = argc > 1 && std::string_view(argv[1]) == "--unprivileged";
  char** command = argv + (unprivileged ? 2 : 1);
  const auto folder = std::filesystem::current_path();
  enter(unprivileged ? User::unprivileged : User::caller);
  std::error_code out_of_reach;
  std::filesystem::current_path(folder, out_of_reach);
  ::setenv("PATH", (scratch_path() + "/bin:" + std::getenv("PATH")).c_str(), 1);
  ::signal(SIGPIPE, SIG_DFL);
  return must(*command != nullptr ? ::execvp(*command, command) : ::execlp("bash", "bash", nullptr),
              "starting the command");
} catch (const std::exception& failure) {
  std::fprintf(stderr, "lab: %s\n", failure.what());
  return 2;
}
