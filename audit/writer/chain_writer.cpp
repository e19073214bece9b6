#include "audit/writer/chain_writer.hpp"

#include <algorithm>
#include <charconv>

#include "audit/json.hpp"
#include "audit/time.hpp"
#include "base/diagnostics.hpp"

namespace weir::audit {
namespace {

// How much of a half-written line its `gap` record quotes.
constexpr std::size_t kMaxTornBytes = 64 * 1024;

std::string_view take_entry(std::string_view& entries) {
  const auto entry = entries.substr(0, entries.find('\n'));
  entries.remove_prefix(entry.size() + 1);
  return entry;
}

EntryKind kind_of(std::string_view entry) {
  return static_cast<EntryKind>(entry.front());
}

EntryKind kind_of(const Record& record) {
  if (record.event == Event::checkpoint) return EntryKind::checkpoint;
  if (record.event == Event::exit) return EntryKind::closing;
  // An allow that has an error is written after the fact, and nothing waits for it.
  return record.decision && !record.is_denial() && record.error.empty() ? EntryKind::permit : EntryKind::fact;
}

}  // namespace

void append_entry(std::string& entries, const Record& record) {
  entries += static_cast<char>(kind_of(record));
  append_members(entries, record);
  entries += '\n';
}

ChainWriter::ChainWriter(std::unique_ptr<Sink> sink, const LogStart& start, std::optional<CheckpointKey> key)
    : sink_(std::move(sink)),
      run_(start.options.run),
      attribution_(start.options.attribution),
      key_(std::move(key)),
      position_(start.position),
      change_(start.change) {
  if (start.torn_line.empty()) return;
  gap_ = Gap{WallClock::now(), "the gate before this one stopped in the middle of a line",
             start.torn_line.substr(0, kMaxTornBytes)};
}

bool ChainWriter::write(std::string_view entries) {
  if (!catch_up() || !emit(entries)) {
    hold(entries);
    return false;
  }
  if (!failure_.empty() && diagnostics::has_room()) diagnostics::info("the audit log can be written again");
  failure_.clear();
  if (unsigned_since_ && Clock::now() >= *unsigned_since_ + kCheckpointInterval) {
    write_own({.event = Event::checkpoint});
  }
  return true;
}

// Writes what must come before any new record.
bool ChainWriter::catch_up() {
  const auto change = sink_->prepare();
  if (!change) {
    fail(change.error());
    return false;
  }
  change_ = std::max(change_, *change);
  if (change_ != LogChange::none && !begin_file()) return false;
  if (gap_ && !close_gap()) return false;
  std::string_view unwritten = backlog_;
  const bool written = emit(unwritten);
  backlog_.erase(0, backlog_.size() - unwritten.size());
  return written;
}

// With the digest that it follows, a file can be verified when those before it are gone.
bool ChainWriter::begin_file() {
  JsonMembers more;
  more.text("previous_chain", position_.digest.hex());
  const auto members = more.members() + (attribution_.empty() ? "" : ",") + attribution_;
  Record first{.event = Event::checkpoint, .extra = members};
  if (change_ == LogChange::lost) {
    first.event = Event::gap;
    first.error = "the log was removed or cut short while the gate was writing it";
  }
  if (!write_own(first)) return false;
  change_ = LogChange::none;
  return true;
}

bool ChainWriter::close_gap() {
  const Gap gap = *std::exchange(gap_, std::nullopt);
  JsonMembers more;
  more.text("since", Timestamp(gap.since).text());
  more.number("refused", static_cast<std::int64_t>(gap.refused));
  more.number("lost", static_cast<std::int64_t>(gap.lost));
  if (!gap.torn_line.empty()) more.text("torn_line", gap.torn_line);
  const auto seq = position_.seq;
  const bool written = write_own({.event = Event::gap,
                                  .reason = policy::Reason::log_unavailable,
                                  .error = gap.error,
                                  .extra = more.members()});
  // If a stream took a part of the line, it will finish that one, and a new gap has begun.
  if (position_.seq == seq) gap_ = gap;
  return written;
}

bool ChainWriter::write_own(const Record& record) {
  std::string entry;
  append_entry(entry, record);
  std::string_view unwritten = entry;
  return emit(unwritten);
}

// Takes from `entries` those that count as written.
bool ChainWriter::emit(std::string_view& entries) {
  if (entries.empty()) return true;
  stamp_ = R"(,"time":")";
  stamp_.append(Timestamp(WallClock::now()).text()).append(R"(","run":")").append(run_).append("\",");
  lines_.clear();
  auto position = position_;
  for (auto rest = entries; !rest.empty();) append_line(take_entry(rest), position);

  const auto [kept, error] = sink_->write(lines_);
  if (!error) {
    position_ = position;
    entries = {};
    return true;
  }
  for (auto lines = std::string_view(lines_).substr(0, kept); !lines.empty(); take_entry(entries)) {
    position_ = ChainedLine::parse(take_entry(lines))->position;
  }
  fail(*error);
  return false;
}

void ChainWriter::append_line(std::string_view entry, ChainPosition& position) {
  const auto begin = lines_.size();
  const auto digest = [&] { return position.digest.extended_by(std::string_view(lines_).substr(begin)); };
  std::array<char, 20> seq;
  const auto* seq_end = std::to_chars(seq.begin(), seq.end(), ++position.seq).ptr;
  lines_.append(kLineStart)
      .append(std::string_view(seq.data(), seq_end))
      .append(stamp_)
      .append(entry.substr(1));

  if (key_ && (kind_of(entry) == EntryKind::checkpoint || kind_of(entry) == EntryKind::closing)) {
    lines_.append(R"(,"key":")").append(key_->id()).append("\"");
    const auto signature = key_->sign(digest());
    lines_.append(kSignatureLabel).append(signature).append("\"");
    unsigned_since_.reset();
  } else if (key_ && !unsigned_since_) {
    unsigned_since_ = Clock::now();
  }
  position.digest = digest();
  lines_.append(kChainLabel).append(position.digest.hex()).append("\"}\n");
}

void ChainWriter::fail(const Error& error) {
  // Standard error may be the very pipe that has stalled.
  if (failure_.empty() && diagnostics::has_room()) {
    diagnostics::error(error.message + "; new traffic is refused until the audit log can be written");
  }
  failure_ = error.message;
  if (!gap_) gap_ = Gap{WallClock::now(), error.message};
}

void ChainWriter::hold(std::string_view entries) {
  const Timestamp now(WallClock::now());
  while (!entries.empty()) {
    const auto entry = take_entry(entries);
    if (kind_of(entry) == EntryKind::permit) {
      ++gap_->refused;
    } else if (backlog_.size() + entry.size() > kMaxBacklogBytes && kind_of(entry) != EntryKind::closing) {
      ++gap_->lost;
    } else {
      backlog_.append(entry).append(R"(,"happened":")").append(now.text()).append("\"\n");
    }
  }
}

}  // namespace weir::audit
