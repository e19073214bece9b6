#include "audit/log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "audit/json.hpp"
#include "audit/time.hpp"
#include "audit/writer/chain_writer.hpp"
#include "audit/writer/denial_coalescer.hpp"
#include "audit/writer/log_shares.hpp"
#include "base/thread.hpp"

namespace weir::audit {
namespace {

// How often counts, checkpoints and a failed sink are looked after, while there are any.
constexpr Duration kChoreInterval{250};
// About what `v`, `seq`, `time`, `run` and `chain` add to a record.
constexpr std::size_t kFrameBytes = 170;

}  // namespace

struct Log::State {
  State(std::unique_ptr<Sink> sink, const LogStart& start, std::optional<CheckpointKey> key,
        ChainPosition* position)
      : run(start.options.run),
        attribution(start.options.attribution),
        is_signed(key.has_value()),
        for_box(start.options.for_box),
        writer(std::move(sink), start, std::move(key)),
        shared_position(position) {
    const auto& options = start.options;
    if (start.is_stream || options.rotate_bytes == 0) return;
    const std::uint64_t files = std::max<std::size_t>(options.keep, 1);
    shares.emplace(std::min<std::uint64_t>(options.rotate_bytes, INT64_MAX / files) * files, for_box);
  }

  // The next three need `mutex` held.
  bool write(std::string_view entries) {
    const bool written = writer.write(entries);
    failing.store(!written, std::memory_order_relaxed);
    if (shared_position != nullptr) *shared_position = writer.position();
    return written;
  }

  void ask_for_chores() {
    if (std::exchange(has_chores, true)) return;
    if (!chore_thread.joinable()) chore_thread = start_thread([this] { do_chores(); });
    wakeup.notify_one();
  }

  void write_counts(Instant now) {
    std::string entries;
    coalescer.drain(entries, now);
    if (!entries.empty() || writer.is_behind()) write(entries);
  }

  void do_chores() {
    std::unique_lock lock(mutex);
    for (;;) {
      wakeup.wait(lock, [this] { return has_chores || closing; });
      if (wakeup.wait_for(lock, kChoreInterval, [this] { return closing; })) return;
      write_counts(Clock::now());
      has_chores = !coalescer.empty() || writer.is_behind();
    }
  }

  const std::string run;
  const std::string attribution;
  const bool is_signed;
  const bool for_box;
  std::atomic<bool> failing = false;
  std::optional<LogShares> shares;  // only a log that is rotated loses records

  std::mutex observer_mutex;
  std::vector<Observer> observers;

  std::mutex mutex;  // for all below
  ChainWriter writer;
  ChainPosition* shared_position;
  DenialCoalescer coalescer;
  bool has_chores = false;
  bool closing = false;
  std::condition_variable wakeup;
  std::thread chore_thread;
};

Result<std::unique_ptr<Log>> Log::open(const LogStart& start, Fd fd, RenewLogFile renew, FileSnapshot& files,
                                       ChainPosition* position) {
  auto key = load_signing_key(start.options.signing_key, files);
  if (!key) return key.error();
  auto sink = start.is_stream ? make_stream_sink(start.options, std::move(fd))
                              : make_file_sink(start.options, std::move(fd), std::move(renew));
  return std::unique_ptr<Log>(
      new Log(std::make_unique<State>(std::move(sink), start, std::move(*key), position)));
}

Result<std::unique_ptr<Log>> Log::open(const LogOptions& options) {
  FileSnapshot files;
  if (const auto key = load_signing_key(options.signing_key, files); !key) return key.error();
  auto opened = LogFile::open(options);
  if (!opened) return opened.error();
  const auto file = std::make_shared<LogFile>(std::move(*opened));
  return open(file->start(), file->share(), [file] { return file->renew(); }, files);
}

Log::Log(std::unique_ptr<State> state) : state_(std::move(state)) {}

Log::~Log() {
  {
    const std::lock_guard lock(state_->mutex);
    state_->closing = true;
    state_->write_counts(Instant::max());
  }
  state_->wakeup.notify_one();
  if (state_->chore_thread.joinable()) state_->chore_thread.join();
}

const std::string& Log::run() const {
  return state_->run;
}

bool Log::write(const Record& record) {
  Batch batch;
  add(batch, record);
  return write(batch);
}

void Log::show(const Record& record) {
  if (state_->observers.empty()) return;
  Record seen = record;
  seen.alert = record.is_alert();
  const std::lock_guard lock(state_->observer_mutex);
  for (const auto& observer : state_->observers) observer(seen);
}

void Log::add(Batch& batch, const Record& record) {
  show(record);
  // Its `end` will include these counts.
  if (record.event == Event::progress && is_share_used_up(record)) return;
  if (DenialCoalescer::may_fold(record)) {
    const bool has_share_left = !is_share_used_up(record);
    const std::lock_guard lock(state_->mutex);
    state_->ask_for_chores();
    auto& coalescer = state_->coalescer;
    const auto now = Clock::now();
    if (has_share_left ? coalescer.fold(record, now) : coalescer.fold_tightly(record, state_->for_box, now))
      return;
  }
  if (record.event == Event::exit) {
    const std::lock_guard lock(state_->mutex);
    state_->coalescer.drain(batch.lines_, Instant::max());
  }
  const auto before = batch.bytes();
  append_entry(batch.lines_, record);
  // Not a part of `extra`, which is left out if it is too long.
  if (record.event == Event::start && !state_->attribution.empty())
    batch.lines_.insert(batch.lines_.size() - 1, "," + state_->attribution);
  if (state_->shares && state_->shares->count(record, batch.bytes() - before + kFrameBytes, Clock::now()))
    add_share_alert(batch, record);
  // Even a gate that is killed at once has then shown that its run is signed.
  if (record.event == Event::start && state_->is_signed)
    append_entry(batch.lines_, {.event = Event::checkpoint});
}

void Log::add_share_alert(Batch& batch, const Record& attempt) {
  JsonMembers more;
  more.number("value", static_cast<std::int64_t>(state_->shares->share_bytes()));
  const Record alert{.event = Event::limit,
                     .client = attempt.client,
                     .source = attempt.source,
                     .pid = attempt.pid,
                     .program = attempt.program,
                     .reason = policy::Reason::overloaded,
                     .limit = "log_share",
                     .detail = kShareUsedUp,
                     .extra = more.members()};
  show(alert);
  append_entry(batch.lines_, alert);
}

bool Log::is_share_used_up(const Record& attempt) {
  return state_->shares && state_->shares->is_used_up(attempt, Clock::now());
}

bool Log::write(Batch& batch) {
  if (batch.empty()) return true;
  const std::lock_guard lock(state_->mutex);
  const bool written = state_->write(batch.lines_);
  batch.lines_.clear();
  if (state_->writer.is_behind()) state_->ask_for_chores();
  return written;
}

bool Log::available() {
  if (!state_->failing.load(std::memory_order_relaxed)) return true;
  const std::lock_guard lock(state_->mutex);
  return state_->write({});
}

std::string Log::failure() const {
  const std::lock_guard lock(state_->mutex);
  return state_->writer.failure();
}

void Log::observe(Observer observer) {
  state_->observers.push_back(std::move(observer));
}

std::string Log::to_json(const Record& record) const {
  auto line = fmt::format(R"({{"v":{},"time":"{}","run":"{}",)", kRecordVersion,
                          Timestamp(WallClock::now()).text(), state_->run);
  append_members(line, record);
  return line + "}\n";
}

}  // namespace weir::audit
