#include "logtools/export/feed.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <thread>
#include <utility>

#include "base/diagnostics.hpp"
#include "logtools/reader/logs.hpp"
#include "logtools/reader/reader.hpp"

namespace weir::logtools {
namespace {

// Reads in passes. A pass follows the files that there were at its start. It is given up for a new one when
// another log appears, or when rotation has overtaken it. The checkpoint keeps records from coming twice.
class Feed {
 public:
  Feed(const FeedOptions& options, ExportCheckpoint& checkpoint)
      : options_(options), checkpoint_(checkpoint), names_(options.names), follows_(options.follow) {
    if (names_.empty()) names_ = {"last"};
    // Otherwise each search could find another run.
    for (auto& name : names_) {
      if (name != "last") continue;
      if (const auto run = audit::find_run(name)) name = run->id;
    }
  }

  Result<> run() {
    for (;;) {
      const auto sources = search();
      if (!sources && !options_.follow) return sources.error();
      if (!sources && told_.insert(sources.error().message).second)
        diagnostics::info(sources.error().message + "; waiting for it");
      must_begin_again_ = false;
      if (sources && !sources->empty()) {
        if (auto read = pass(*sources); !read) return read;
        if (must_begin_again_ && !has_pipe_) continue;
        if (has_pipe_ || has_only_runs_) return {};
      }
      if (!follows_) return {};
      do {
        std::this_thread::sleep_for(kFollowInterval);
        follows_ = options_.on_idle();
      } while (follows_ && Clock::now() < next_search_);
    }
  }

 private:
  // By the log's path: what tells whether any of its files has changed.
  using Versions = std::map<std::string, std::string, std::less<>>;

  static Versions versions_of(const std::vector<Source>& sources) {
    Versions versions;
    for (const auto& source : sources) {
      versions[std::string(unrotated_path(source.path))] +=
          fmt::format("{}:{} ", source.id ? source.id->inode : 0, source.size);
    }
    return versions;
  }

  // Without the logs that are over and have been read, of which a state folder has thousands.
  Result<std::vector<Source>> search() {
    next_search_ = Clock::now() + options_.search_interval;
    auto sources = find_sources(names_, NamedFiles::with_rotated);
    if (!sources) return sources;
    const auto versions = versions_of(*sources);
    std::erase_if(finished_, [&](const auto& log) {
      const auto now = versions.find(log.first);
      return now == versions.end() || now->second != log.second;
    });
    std::erase_if(*sources, [&](const Source& one) { return finished_.contains(unrotated_path(one.path)); });
    return sources;
  }

  bool begins_with_exported_record(const Source& source) const {
    RecordStream stream(source, ReadMode::sparing);
    return source.is_file && stream.open() && stream.next() == Progress::ready &&
           stream.item().kind == RecordStream::Kind::record && checkpoint_.has(stream.item().entry);
  }

  std::vector<Source> without_exported_files(const std::vector<Source>& sources) const {
    std::vector<Source> left;
    for (const auto& log : group_into_logs(sources)) {
      auto first = log.files.size() - 1;
      while (first > 0 && !begins_with_exported_record(*log.files[first])) --first;
      for (auto file = log.files.size(); file-- > first;) left.push_back(*log.files[file]);
    }
    return left;
  }

  Result<> pass(const std::vector<Source>& sources) {
    checkpoint_.forget_old_runs();
    reading_ = versions_of(sources);
    closed_.clear();
    has_pipe_ = !std::ranges::all_of(sources, &Source::is_file);
    has_only_runs_ = std::ranges::none_of(sources, [](const Source& one) { return one.runs.empty(); });
    const auto warn_once = [this](const std::string& problem) {
      if (!must_begin_again_ && told_.insert(problem).second) diagnostics::warn(problem);
    };
    const ReadOptions options{.follow = follows_,
                              .on_wait = [this] { idle(); },
                              .is_over = [this] { return must_begin_again_; },
                              .on_damage = warn_once,
                              .on_problem = warn_once};
    const auto read =
        read_records(without_exported_files(sources), [this](const Entry& entry) { see(entry); }, options);
    return read ? Result<>() : read.error();
  }

  void idle() {
    // The last pass reads what has been written by now, and waits for nothing.
    if (!options_.on_idle()) must_begin_again_ = std::exchange(follows_, false);
    if (!follows_ || has_pipe_ || Clock::now() < next_search_) return;
    for (const auto& log : std::exchange(closed_, {})) finished_[log] = reading_[log];
    const auto sources = search();
    const auto is_new = [&](const Source& one) { return !reading_.contains(unrotated_path(one.path)); };
    must_begin_again_ = sources && std::ranges::any_of(*sources, is_new);
  }

  void see(const Entry& entry) {
    if (entry.kind == audit::Event::exit) closed_.emplace(unrotated_path(entry.file));
    if (entry.kind == audit::Event::start) closed_.erase(std::string(unrotated_path(entry.file)));
    const bool passes = options_.passes(entry);
    if (checkpoint_.has(entry)) return;
    const auto missing =
        has_only_runs_ && entry.kind == audit::Event::start ? 0 : checkpoint_.missing_before(entry);
    // A file that was compressed after the search is still there, under another name.
    if (missing > 0 && entry.line == 1 && !has_pipe_) {
      auto first_missing = fmt::format("{}:{}", unrotated_path(entry.file), entry.seq - missing);
      must_begin_again_ = sought_.insert(std::move(first_missing)).second;
      if (must_begin_again_) return;
    }
    const auto& resource = checkpoint_.advance_to(entry);
    if (missing > 0) tell_of_loss(entry, missing, resource);
    if (passes) options_.visit(entry, resource);
  }

  void tell_of_loss(const Entry& next, std::uint64_t missing, const Resource& resource) const {
    const auto error = fmt::format(
        "records {} to {} of {} were never exported: rotation had removed them, or they are damaged",
        next.seq - missing, next.seq - 1, unrotated_path(next.file));
    const auto json = JsonObject()
                          .text("time", next.time)
                          .text("run", next.run)
                          .text("event", "gap")
                          .json("lost", std::to_string(missing))
                          .json("before_seq", std::to_string(next.seq))
                          .text("error", error)
                          .json("alert", "true")
                          .str();
    JsonScanner scanner;
    Entry gap;
    gap.read(json, scanner).value();
    options_.on_loss(gap, resource);
  }

  const FeedOptions& options_;
  ExportCheckpoint& checkpoint_;
  std::vector<std::string> names_;
  bool follows_;
  Versions reading_, finished_;
  std::set<std::string> closed_;  // logs whose last record in this pass was `exit`
  std::set<std::string> sought_;  // records for whose sake a pass has been given up
  std::set<std::string> told_;
  Instant next_search_;
  bool has_pipe_ = false;  // which cannot be read twice
  bool has_only_runs_ = false;
  bool must_begin_again_ = false;
};

}  // namespace

Result<> feed_records(const FeedOptions& options, ExportCheckpoint& checkpoint) {
  return Feed(options, checkpoint).run();
}

}  // namespace weir::logtools
