#include "logtools/reader/sources.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <map>
#include <thread>
#include <utility>

#include "audit/folder.hpp"
#include "logtools/reader/record_stream.hpp"

namespace weir::logtools {
namespace {

// How long a name may be free because its log is being rotated.
constexpr Duration kRotationTimeout{500}, kRotationPause{5};

using Paths = std::vector<std::string>;
// By the unrotated path.
using PathsByLog = std::map<std::string, Paths>;

Source source_of(const FoundFile& file) {
  return {.path = file.path, .is_file = true, .size = file.size, .id = file.id};
}

bool looks_like_log(const Source& source) {
  const auto name = unrotated_path(source.path);
  return name.ends_with(".jsonl") || name.ends_with(".log") || peek_first_record(source);
}

bool has_path(const std::vector<FoundFile>& files, const std::string& path) {
  return std::ranges::find(files, path, &FoundFile::path) != files.end();
}

// Looks again while one of `wanted` is missing beside others, as it is for a moment in each rotation.
std::vector<FoundFile> await_files(const std::string& log, const Paths& known, const Paths& wanted) {
  for (const auto deadline = Clock::now() + kRotationTimeout;; std::this_thread::sleep_for(kRotationPause)) {
    auto files = find_rotated_files(log, known);
    const auto is_found = [&](const std::string& path) { return has_path(files, path); };
    if (files.empty() || std::ranges::all_of(wanted, is_found) || Clock::now() > deadline) return files;
  }
}

Result<PathsByLog> list_by_log(const std::string& folder) {
  const auto names = audit::list_folder(folder + "/");
  if (!names) return names.error();
  PathsByLog logs;
  for (const auto& name : *names) {
    const auto path = fmt::format("{}/{}", folder, name);
    logs[std::string(unrotated_path(path))].push_back(path);
  }
  return logs;
}

class Collector {
 public:
  Result<> add(const Paths& names) {
    PathsByLog files;
    for (const auto& name : names) {
      struct stat status{};
      const bool exists = name != "-" && ::stat(name.c_str(), &status) == 0;
      const bool could_be_run =
          name == "last" || (!name.empty() && name.find_first_not_of("0123456789abcdef-") == name.npos);
      Result<> added;
      if (name == "-" || (exists && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))) {
        add_source({.path = name}, status.st_dev, status.st_ino);
      } else if (S_ISDIR(status.st_mode)) {
        added = add_named_folder(name);
      } else if (!exists && could_be_run) {
        const auto run = audit::find_run(name);
        added = run ? add_run(*run) : run.error();
      } else {
        files[std::string(unrotated_path(name))].push_back(name);
      }
      if (!added) return added;
    }
    for (const auto& [log, paths] : files) {
      if (auto added = add_named_files(log, paths); !added) return added;
    }
    return {};
  }

  Result<> add_run(const audit::Run& run) {
    // Only the link is followed: what it leads to may be missing for a moment.
    std::error_code error;
    const auto target = std::filesystem::read_symlink(run.log_path(), error);
    const auto path = error ? std::filesystem::path(run.log_path()) : run.folder / target;
    auto listed = list_by_log(path.parent_path());
    const auto files = await_files(path, listed ? (*listed)[path] : Paths(), {path});
    if (!has_path(files, path)) {
      return Error{
          fmt::format("run {} has no log to read: it logged to a stream, or its file is gone", run.id),
          ENOENT};
    }
    for (const auto& file : files) {
      auto source = source_of(file);
      source.runs = {run.id};
      add_file(std::move(source));
    }
    return {};
  }

  NamedFiles named_files = NamedFiles::alone;
  std::vector<Source> sources;

 private:
  Result<> add_named_files(const std::string& log, const Paths& paths) {
    const auto files = await_files(log, paths, paths);
    for (const auto& path : paths) {
      if (has_path(files, path)) continue;
      if (struct stat status{}; ::stat(path.c_str(), &status) == 0) errno = ENOENT;
      return errno_error("cannot read " + path);
    }
    const auto is_named = [&](const FoundFile& file) {
      return named_files == NamedFiles::with_rotated || std::ranges::count(paths, file.path) > 0;
    };
    const bool is_part = !std::ranges::all_of(files, is_named);
    for (const auto& file : files) {
      if (!is_named(file)) continue;
      auto source = source_of(file);
      source.is_part = is_part;
      add_file(std::move(source));
    }
    return {};
  }

  Result<> add_named_folder(const std::string& name) {
    const auto before = found_;
    if (auto added = add_folder(name.substr(0, name.find_last_not_of('/') + 1), kMaxFolderDepth); !added)
      return added;
    return found_ == before ? Error{fmt::format("there is no log in {}", name)} : Result<>();
  }

  Result<> add_folder(const std::string& folder, int depth) {
    const auto logs = list_by_log(folder);
    if (!logs) return logs.error();
    // What else is in a run's folder was staged by the box, which could have written a log of its own.
    const bool is_run = audit::is_run_id(std::string_view(folder).substr(folder.rfind('/') + 1));
    for (const auto& [log, paths] : *logs) {
      if (is_run && std::string_view(log).substr(folder.size() + 1) != audit::kRunLogName) continue;
      for (const auto& file : find_rotated_files(log, paths)) {
        if (auto source = source_of(file); looks_like_log(source)) add_file(std::move(source));
      }
      for (const auto& path : paths) {
        struct stat status{};
        if (depth == 0 || ::stat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) continue;
        if (auto added = add_folder(path, depth - 1); !added) return added;
      }
    }
    return {};
  }

  void add_file(Source source) {
    const auto id = source.id.value_or(FileId());
    add_source(std::move(source), id.device, id.inode);
  }

  void add_source(Source source, dev_t device, ino_t inode) {
    ++found_;
    const auto [seen, is_new] = places_.try_emplace({device, inode}, sources.size());
    const auto& known = is_new ? std::nullopt : sources[seen->second].id;
    if (is_new || (known && source.id && !source.id->first_bytes.starts_with(known->first_bytes))) {
      seen->second = sources.size();
      return sources.push_back(std::move(source));
    }
    auto& runs = sources[seen->second].runs;
    runs.empty() || source.runs.empty() ? runs.clear() : runs.merge(source.runs);
  }

  std::map<std::pair<dev_t, ino_t>, std::size_t> places_;  // in `sources`
  std::size_t found_ = 0;
};

}  // namespace

Result<std::vector<Source>> find_sources(const std::vector<std::string>& names, NamedFiles files) {
  Collector collector;
  collector.named_files = files;
  if (const auto added = collector.add(names.empty() ? Paths{"last"} : names); !added) return added.error();
  return std::move(collector.sources);
}

Result<std::vector<Source>> sources_of(const audit::Run& run) {
  Collector collector;
  if (const auto added = collector.add_run(run); !added) return added.error();
  return std::move(collector.sources);
}

}  // namespace weir::logtools
