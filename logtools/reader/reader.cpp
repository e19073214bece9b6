#include "logtools/reader/reader.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <tuple>
#include <utility>

#include "base/diagnostics.hpp"
#include "base/text.hpp"
#include "logtools/reader/chain_check.hpp"

namespace weir::logtools {
namespace {

constexpr std::uint64_t kLinesBetweenProgress = 8192;

// The records of one write have one time, and a rotation may fall between two of them.
using Order = std::tuple<WallTime, std::uint64_t>;

// One log, read file by file.
struct Cursor {
  Cursor(const LogFiles& its_log, Verifier& verifier, ReadMode its_mode)
      : log(its_log), chain(its_log, verifier), mode(its_mode) {}

  const Entry& entry() const { return stream->item().entry; }
  Order order() const { return {entry().when, entry().seq}; }

  const LogFiles& log;
  ChainCheck chain;
  ReadMode mode;
  std::size_t files_opened = 0;
  std::unique_ptr<RecordStream> stream;
  std::size_t runs_over = 0;
};
using Cursors = std::vector<std::unique_ptr<Cursor>>;

bool comes_later(const std::unique_ptr<Cursor>& one, const std::unique_ptr<Cursor>& other) {
  return one->order() > other->order();
}

// A log is opened only when the merge reaches its first record, so a thousand runs cost no more than the
// few that overlap in time.
class Merge {
 public:
  Merge(const std::vector<Source>& sources, const ReadOptions& options)
      : options_(options), logs_(group_into_logs(sources)), verifier_(options.verify) {
    for (const auto& source : sources) total_bytes_ += source.size;
    std::ranges::stable_sort(logs_, {}, first_of);
  }

  Result<> run(const std::function<void(const Entry&)>& visit) {
    auto unopened = logs_.begin();
    while (!failure_ && (!ready_.empty() || !waiting_.empty() || unopened != logs_.end())) {
      if (options_.is_over && options_.is_over()) break;
      if (unopened != logs_.end() && (ready_.empty() || first_of(*unopened) <= ready_.front()->order())) {
        const auto mode = ready_.size() < kMaxOpenLogs ? ReadMode::once : ReadMode::sparing;
        advance(std::make_unique<Cursor>(*unopened++, verifier_, mode));
      } else if (!ready_.empty()) {
        std::ranges::pop_heap(ready_, comes_later);
        auto earliest = std::move(ready_.back());
        ready_.pop_back();
        visit(earliest->entry());
        if (options_.follow && earliest->entry().kind == audit::Event::exit) ++earliest->runs_over;
        advance(std::move(earliest));
      } else {
        tell_problems();
        std::vector<pollfd> pipes;
        pipes.reserve(waiting_.size());
        for (const auto& cursor : waiting_) pipes.push_back({cursor->stream->lines().pipe(), POLLIN, 0});
        wait(pipes);
        for (auto& cursor : std::exchange(waiting_, {})) advance(std::move(cursor));
      }
    }
    if (failure_) return *failure_;
    if (totals.damaged > kMaxDamageReports)
      tell_damage(fmt::format("{} more damaged lines were skipped", totals.damaged - kMaxDamageReports));
    return {};
  }

  void tell_problems() {
    totals.verification = verifier_.result();
    for (const auto& [status, text] : totals.verification.problems) {
      if (status == Verification::Status::live || !told_.insert(text).second) continue;
      const auto message =
          printable(status == Verification::Status::altered ? "the log was altered: " + text : text);
      options_.on_problem ? options_.on_problem(message) : diagnostics::warn(message);
    }
  }

  ReadTotals totals;

 private:
  static Order first_of(const LogFiles& log) { return {log.first.when, log.first.seq}; }

  // Moves to the next record, and files the cursor as ready or waiting, unless it has none left.
  void advance(std::unique_ptr<Cursor> cursor) {
    const auto& runs = cursor->log.runs;
    while ((runs.empty() || cursor->runs_over < runs.size()) && (cursor->stream || open_next_file(*cursor))) {
      const auto progress = cursor->stream->next();
      if (progress == Progress::finished) {
        close_file(*cursor);
      } else if (progress == Progress::waiting && options_.follow) {
        return waiting_.push_back(std::move(cursor));
      } else if (progress == Progress::waiting) {
        pollfd pipe{cursor->stream->lines().pipe(), POLLIN, 0};
        wait({&pipe, 1});
      } else if (accept(*cursor)) {
        ready_.push_back(std::move(cursor));
        std::ranges::push_heap(ready_, comes_later);
        return;
      }
    }
    cursor->chain.end_log();
  }

  bool open_next_file(Cursor& cursor) {
    const auto& files = cursor.log.files;
    const auto is_unrotated = [](const Source* file) { return unrotated_path(file->path) == file->path; };
    while (cursor.files_opened < files.size()) {
      const Source& source = *files[cursor.files_opened++];
      const bool follow =
          options_.follow && &source == files.back() && std::ranges::any_of(files, is_unrotated);
      auto stream = std::make_unique<RecordStream>(source, follow ? ReadMode::follow : cursor.mode);
      const auto opened = stream->open();
      if (opened) {
        cursor.chain.begin_file(source, stream->lines().is_live(), follow);
        cursor.stream = std::move(stream);
        return true;
      }
      if (!source.id || opened.error().code != ENOENT) {
        failure_ = opened.error();
        return false;
      }
      cursor.chain.miss_file(opened.error());
    }
    return false;
  }

  void close_file(Cursor& cursor) {
    const auto& lines = cursor.stream->lines();
    lines.is_gone() ? cursor.chain.miss_file({lines.fault()}) : cursor.chain.end_file();
    closed_bytes_ += lines.bytes_read();
    cursor.stream.reset();
  }

  bool accept(Cursor& cursor) {
    const auto& item = cursor.stream->item();
    cursor.chain.check(item);
    if (++lines_ % kLinesBetweenProgress == 0) tell_progress(cursor);
    const bool is_being_written = item.unended && cursor.stream->lines().is_live();
    if (item.kind == RecordStream::Kind::damaged && !is_being_written &&
        ++totals.damaged <= kMaxDamageReports) {
      tell_damage(fmt::format("{}:{}: skipped, as {}", cursor.stream->name(), item.line, item.problem));
    }
    if (item.kind != RecordStream::Kind::record) return false;
    ++totals.records;
    return cursor.log.runs.empty() || cursor.log.runs.contains(item.entry.run);
  }

  void wait(std::span<pollfd> pipes) const {
    // A pipe from a busy writer is often empty for a moment, which is no reason to flush.
    if (::poll(pipes.data(), pipes.size(), 1) > 0) return;
    if (options_.on_wait) options_.on_wait();
    ::poll(pipes.data(), pipes.size(), static_cast<int>(kFollowInterval.count()));
  }

  void tell_progress(const Cursor& current) const {
    auto done = closed_bytes_ + current.stream->lines().bytes_read();
    for (const auto& cursor : ready_) done += cursor->stream->lines().bytes_read();
    if (options_.on_progress) options_.on_progress(done, total_bytes_);
  }

  void tell_damage(const std::string& message) const {
    options_.on_damage ? options_.on_damage(message) : diagnostics::warn(message);
  }

  const ReadOptions& options_;
  std::vector<LogFiles> logs_;  // the earliest first
  Verifier verifier_;
  Cursors ready_;  // a heap, with the earliest record on top
  Cursors waiting_;
  std::set<std::string> told_;
  std::optional<Error> failure_;
  std::uint64_t lines_ = 0;
  std::uint64_t closed_bytes_ = 0;
  std::uint64_t total_bytes_ = 0;
};

}  // namespace

Result<ReadTotals> read_records(const std::vector<Source>& sources,
                                const std::function<void(const Entry&)>& visit, const ReadOptions& options) {
  Merge merge(sources, options);
  if (const auto read = merge.run(visit); !read) return read.error();
  if (merge.totals.records == 0 && merge.totals.damaged > 0)
    return Error{"no line is a record; is this a weir log?"};
  merge.tell_problems();
  return std::move(merge.totals);
}

Result<Verification> verify(const std::vector<Source>& sources, ReadOptions options) {
  options.on_damage = options.on_problem = [](const std::string&) {};
  Merge merge(sources, options);
  if (const auto read = merge.run([](const Entry&) {}); !read) return read.error();
  merge.tell_problems();
  return std::move(merge.totals.verification);
}

}  // namespace weir::logtools
