#include <fmt/core.h>

#include <array>
#include <chrono>

#include "bench/wall_time.hpp"
#include "tests/lab/files.hpp"
#include "tests/lab/weir.hpp"

namespace weir::bench {
namespace {

using lab::operator+;

// A tenth is committed source and the rest is node_modules, with about nine files in a folder.
void fill_project(const Effort& effort, const lab::TempDir& project, int files) {
  constexpr std::array kFolders = {"", "lib/", "dist/", "dist/esm/", "dist/types/"};
  for (int file = 0; file < files / 10; ++file)
    project.write(fmt::format("src/part-{}/module-{}/file-{}.ts", file % 25, file % 500, file), "");
  for (int file = files / 10; file < files; ++file) {
    project.write(fmt::format("node_modules/package-{}/{}some-file-{}.js", file / 45,
                              kFolders.at(static_cast<std::size_t>(file) % kFolders.size()), file % 45),
                  "");
  }
  wall_seconds(effort,
               lab::shell("git init -q && git add src && "
                          "git -c user.name=a -c user.email=a@site.example commit -qm first && sync -f ."),
               project.path());
}

}  // namespace

void project_row(const Effort& effort) {
  const int files = effort.quick ? 3000 : 50'000;
  const lab::TempDir tools, project;
  fill_project(effort, project, files);
  // It also stands in for an agent.
  tools.write("claude", "#!/bin/sh\nexec date +started=%s.%N\n", 0755);
  const lab::Words variables = {"env", "ANTHROPIC_API_KEY=made-up-key",
                                "PATH=" + tools.path() + ":/usr/bin:/bin"};

  const auto boxed = [&](const lab::Words& words) {
    return [&, command = variables + lab::Words{lab::weir_path()} + words] {
      const std::chrono::duration<double> before = std::chrono::system_clock::now().time_since_epoch();
      const auto seconds = wall_seconds(effort, command, project.path());
      const auto output = lab::read_text(output_of_last_command());
      const auto started = std::stod(output.substr(output.find("started=") + 8));
      return Figures{seconds * 1e3, (started - before.count()) * 1e3};
    };
  };
  const auto find = [&] {
    return Figures{wall_seconds(effort, {"find", ".", "-newer", ".git/index"}, project.path()) * 1e3, 0};
  };
  compare(effort.in_at_most(15),
          {fmt::format("project: a command that does nothing, in a repository of {} files", files),
           {"ms", "ms to start"},
           {{"--write", boxed({"run", "--write", ".", "--", "date", "+started=%s.%N"})},
            {"find -newer", find, 1},
            {"weir agent", boxed({"agent", "claude"})},
            {"--overlay", boxed({"run", "--overlay", ".", "--", "date", "+started=%s.%N"})}},
           "The goal is also that the command starts within 50 ms under --write."});
}

}  // namespace weir::bench
