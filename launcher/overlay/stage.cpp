#include "launcher/overlay/stage.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/openat2.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>

#include "base/file.hpp"
#include "base/kernel.hpp"
#include "base/text.hpp"
#include "launcher/files/baseline.hpp"
#include "launcher/files/listing.hpp"
#include "launcher/git/index.hpp"
#include "launcher/overlay/git_parts.hpp"

namespace weir::launcher {
namespace {

std::string stages_folder(const audit::Run& run) {
  return run.folder + "/overlay";
}

std::string stage_folder(const audit::Run& run, std::size_t index) {
  return fmt::format("{}/{}", stages_folder(run), index + 1);
}

// The first stage's `before` is moved here to mark all as gone. That needs no room on a full disk.
std::string removal_mark(const audit::Run& run) {
  return run.folder + "/overlay-removed";
}

void store_stage(const Stage& stage) {
  store_pairs(stage.folder + "/indexes", stage.indexes);
  store_pairs(stage.folder + "/run-by-host", stage.run_by_host);
  std::string text = stage.target + '\0' + stage.started_in + '\0';
  for (const auto& [path, stamp] : stage.before.entries) {
    for (const auto field : {stamp.mode, stamp.inode, stamp.size, stamp.changed_ns})
      text.append(std::to_string(field)).push_back(' ');
    text.append(path).push_back('\0');
  }
  store_listing(stage.folder + "/before", text);
}

Stage load_stage(const std::string& folder) {
  const auto text = read_file(folder + "/before", kMaxListingBytes).value();
  const auto entries = split(text, '\0');
  Stage stage{folder, std::string(entries.front()), std::string(entries.size() > 1 ? entries[1] : "")};
  for (std::size_t index = 2; index + 1 < entries.size(); ++index) {
    auto entry = entries[index];
    Stamp stamp;
    for (auto* field : {&stamp.mode, &stamp.inode, &stamp.size, &stamp.changed_ns}) {
      const auto end = entry.find(' ');
      const auto number = end == npos ? std::nullopt : parse_decimal(entry.substr(0, end));
      if (!number)
        throw Failure(fmt::format("{}/before is damaged; the staged files are in {}", folder, stage.upper()));
      *field = *number;
      entry.remove_prefix(end + 1);
    }
    stage.before.entries.emplace_hint(stage.before.entries.end(), entry, stamp);
  }
  stage.indexes = load_pairs(folder + "/indexes");
  stage.run_by_host = load_pairs(folder + "/run-by-host");
  return stage;
}

Stage describe_folder(const std::string& folder, const std::string& target, const FilePlan& plan) {
  Stage stage{folder, target, plan.working_directory, flatten(plan.before.at(target)->tree())};
  for (const auto& [path, stamp] : stage.before.entries) {
    if (name_of(path) != "index" || git_part_of(stage, path) != GitPart::index) continue;
    auto digest = summarize_index(open_host_file(join(target, path))).digest;
    if (!digest.empty()) stage.indexes[path] = std::move(digest);
  }
  for (const auto& [path, kind] : plan.run_by_host) stage.run_by_host.emplace(path, kind);
  return stage;
}

// Where the earlier run's work covers a path, the box does not see what the host has done there since.
// So that path is still compared with what the earlier run started from.
void inherit(Stage& stage, const Stage& earlier) {
  const auto staged = scan_tree(earlier.upper()).entries;
  const auto is_covered = [&](const auto& entry) {
    for (auto path = entry.first; !path.empty(); path = parent_of(path)) {
      if (const auto found = staged.find(path); found != staged.end())
        return path == entry.first || !S_ISDIR(found->second.mode);
    }
    return false;
  };
  const auto merge = [&](auto& now, const auto& then) {
    std::erase_if(now, is_covered);
    std::ranges::copy_if(then, std::inserter(now, now.end()), is_covered);
  };
  merge(stage.before.entries, earlier.before.entries);
  merge(stage.indexes, earlier.indexes);
}

// A box that is still running could swap a name for a symlink, which chmod(2) would follow.
std::string path_of(const Fd& file) {
  return fmt::format("/proc/self/fd/{}", file.get());
}

Fd staged_folder_of(const Stage& stage, const std::string& path) {
  const auto upper = open_at(AT_FDCWD, stage.upper(), O_PATH | O_DIRECTORY);
  return open_beneath(upper.get(), parent_of(path), O_PATH | O_DIRECTORY);
}

}  // namespace

std::map<std::string, std::string> prepare_stages(const audit::Run& run, const FilePlan& plan) {
  std::map<std::string, std::string> stages;
  const auto inherited = load_stages(run);
  auto count = inherited.size();
  for (const auto& [target, mount] : plan.mounts) {
    if (mount.access != Access::overlay) continue;
    const audit::Run resolved{run.id, resolve_path(run.folder).value().path};
    if (is_within(stages_folder(resolved), target)) {
      throw Failure(
          fmt::format("--overlay {}: the changes would be kept inside it, in {}; set XDG_STATE_HOME to "
                      "a folder outside it",
                      target, stages_folder(resolved)));
    }
    const auto earlier = std::ranges::find(inherited, target, &Stage::target);
    const auto index =
        earlier != inherited.end() ? static_cast<std::size_t>(earlier - inherited.begin()) : count++;
    auto stage = describe_folder(stage_folder(resolved, index), target, plan);
    const auto step = "cannot make " + stage.folder, work = stage.folder + "/work";
    if (earlier != inherited.end()) {
      inherit(stage, *earlier);
      // The kernel will not mount a volatile overlay's work folder twice.
      if (status_of(work)) remove_tree(work);
    } else {
      for (const auto& folder : {stages_folder(resolved), stage.folder, stage.upper()})
        ::mkdir(folder.c_str(), S_IRWXU);
    }
    must(::mkdir(work.c_str(), S_IRWXU), step);
    // The box sees this mode on the folder itself.
    must(::chmod(stage.upper().c_str(), status_of(target).value().st_mode | S_IRWXU), step);
    store_stage(stage);
    stages[target] = stage.folder;
  }
  return stages;
}

Fd lock_stages(const audit::Run& run) {
  auto folder = must_open(open_at(AT_FDCWD, run.folder, O_RDONLY | O_DIRECTORY), "cannot open " + run.folder);
  if (::flock(folder.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw Failure(fmt::format("run {} is still going, or is being applied; wait for that to end", run.id));
  }
  return folder;
}

bool has_stages(const audit::Run& run) {
  return !run.folder.empty() && status_of(stage_folder(run, 0) + "/before").has_value();
}

std::vector<Stage> load_stages(const audit::Run& run) {
  std::vector<Stage> stages;
  while (!run.folder.empty() && status_of(stage_folder(run, stages.size()) + "/before"))
    stages.push_back(load_stage(stage_folder(run, stages.size())));
  return stages;
}

std::vector<Stage> peek_at_stages(const audit::Run& run) {
  std::vector<Stage> stages;
  for (;;) {
    const auto folder = stage_folder(run, stages.size());
    auto file = open_at(AT_FDCWD, folder + "/before", O_RDONLY);
    if (!file && stages.empty()) file = open_at(AT_FDCWD, removal_mark(run), O_RDONLY);
    std::array<char, 2 * PATH_MAX> head;
    const auto size = file ? ::read(file.get(), head.data(), head.size()) : 0;
    const auto entries = split({head.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))}, '\0');
    if (entries.size() < 3) return stages;
    stages.push_back({folder, std::string(entries[0]), std::string(entries[1])});
  }
}

Fd enter_staged_folder(int parent, const std::string& name) {
  const auto step = "cannot open the staged folder " + name;
  const auto folder = must_open(open_at(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW), step);
  const auto mode = status_at(folder.get(), "").value().st_mode;
  if ((mode & S_IRWXU) != S_IRWXU) must(::chmod(path_of(folder).c_str(), mode | S_IRWXU), step);
  return must_open(open_at(folder.get(), "", O_RDONLY | O_DIRECTORY), step);
}

// The stage is the user's own, so a mode that shuts the user out can be lifted for as long as it
// takes to open the file.
Fd open_staged(const Stage& stage, const std::string& path) {
  const auto folder = staged_folder_of(stage, path);
  const std::string name(name_of(path));
  auto opened = open_beneath(folder.get(), name, O_RDONLY | O_NONBLOCK);
  if (opened) return opened;
  const auto file = open_beneath(folder.get(), name, O_PATH);
  const auto status = status_at(file.get(), "");
  if (!status || !S_ISREG(status->st_mode) || ::chmod(path_of(file).c_str(), status->st_mode | S_IRUSR) != 0)
    return {};
  opened = open_at(AT_FDCWD, path_of(file), O_RDONLY);
  must(::chmod(path_of(file).c_str(), status->st_mode), "cannot restore the mode of " + name);
  return opened;
}

std::optional<struct stat> staged_status(const Stage& stage, const std::string& path) {
  return status_at(staged_folder_of(stage, path).get(), std::string(name_of(path)));
}

std::optional<std::string> staged_link_target(const Stage& stage, const std::string& path) {
  return link_target(staged_folder_of(stage, path).get(), std::string(name_of(path)));
}

Fd open_host_file(const std::string& path) {
  return open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, RESOLVE_NO_SYMLINKS);
}

void move_stages(const audit::Run& from, const audit::Run& to) {
  must(::rename(stages_folder(from).c_str(), stages_folder(to).c_str()),
       fmt::format("cannot move the staged changes of run {} to run {}", from.id, to.id));
}

// Half a stage would read as deletions that the box never made.
void remove_stages(const audit::Run& run) {
  if (run.folder.empty()) return;
  if (has_stages(run)) {
    must(::rename((stage_folder(run, 0) + "/before").c_str(), removal_mark(run).c_str()),
         "cannot remove " + stages_folder(run));
  }
  if (status_of(stages_folder(run))) remove_tree(stages_folder(run));
  ::unlink(removal_mark(run).c_str());
}

}  // namespace weir::launcher
