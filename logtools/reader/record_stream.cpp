#include "logtools/reader/record_stream.hpp"

#include "base/text.hpp"

namespace weir::logtools {
namespace {

constexpr int kMaxLinesPeeked = 50;
constexpr std::string_view kRecordStart = R"({"v":)";
constexpr std::string_view kDockerStart = R"({"log":")";
// What base/diagnostics puts before the first line of a message, and before the others.
constexpr std::string_view kMessageStart = "weir: ";
constexpr std::string_view kMessageIndent = "      ";

// A line of the Container Runtime Interface: "2026-03-14T09:15:02.1Z stdout F text". A long line
// comes in pieces, with P in place of F on all but the last.
struct CriLine {
  std::string_view text;
  bool is_stderr = false;
  bool is_partial = false;

  static std::optional<CriLine> parse(std::string_view line) {
    constexpr std::string_view kShape = " stdout F ";
    const auto rest = line.substr(std::min(line.find(' '), line.size()));
    if (line.starts_with('{') || rest.size() < kShape.size() || rest[kShape.size() - 1] != ' ')
      return std::nullopt;
    const bool is_stderr = rest.starts_with(" stderr ");
    const char tag = rest[kShape.size() - 2];
    if ((!is_stderr && !rest.starts_with(" stdout ")) || (tag != 'F' && tag != 'P')) return std::nullopt;
    return CriLine{rest.substr(kShape.size()), is_stderr, tag == 'P'};
  }
};

}  // namespace

RecordStream::RecordStream(const Source& source, ReadMode mode)
    : name_(source.name()), lines_(source, mode, [this] { return open_file_after_last_record(); }) {}

Fd RecordStream::open_file_after_last_record() const {
  Fd next;
  auto earliest = std::pair(WallTime::max(), std::uint64_t{0});
  // A file comes before its compressed copy, which may be half written.
  for (const auto& file : find_rotated_files(std::string(unrotated_path(name_)), {})) {
    const auto first = peek_first_record({.path = file.path, .is_file = true, .id = file.id});
    if (!first || !last_) continue;
    const auto start = std::pair(first->when, first->seq);
    if (start <= *last_ || start >= earliest) continue;
    if (auto opened = open_rotated_file(file.path, file.id)) {
      next = std::move(*opened);
      earliest = start;
    }
  }
  return next;
}

Progress RecordStream::next() {
  for (;;) {
    LineReader::Line line;
    const auto progress = lines_.next(line);
    if (progress == Progress::waiting) return progress;
    if (progress == Progress::finished) {
      if (lines_.is_gone()) return progress;
      const bool has_fault = !lines_.fault().empty() && !std::exchange(fault_told_, true);
      if (!has_fault && pieces_.empty()) return progress;
      pieces_.clear();
      item_.line += has_fault ? 1 : 0;
      damage(has_fault ? lines_.fault() : "it is half written");
      return Progress::ready;
    }
    item_.line = line.number;
    item_.unended = line.unended;
    item_.wrapped = false;
    if (line.too_long) {
      damage("it is longer than any record");
    } else if (const auto text = line.text.starts_with(kRecordStart) ? line.text : reassemble(line.text)) {
      classify(*text);
    } else {
      continue;
    }
    return Progress::ready;
  }
}

// None if the line is only a piece. Whatever came on standard error is a message.
std::optional<std::string_view> RecordStream::reassemble(std::string_view text) {
  auto piece = CriLine::parse(text);
  if (text.starts_with(kDockerStart) && scanner_.scan(text)) {
    const auto inner = scanner_.members().front().value;
    const auto* stream = scanner_.find("stream");
    piece = CriLine{inner, stream != nullptr && stream->value == "stderr", !inner.ends_with('\n')};
  }
  if (!piece) return text;
  if (piece->is_stderr) return kMessageStart;
  if (pieces_.size() <= audit::kMaxLineBytes) pieces_ += piece->text;
  if (piece->is_partial) return std::nullopt;
  item_.wrapped = true;
  whole_.swap(pieces_);
  pieces_.clear();
  return std::string_view(whole_).substr(0, whole_.find_last_not_of("\r\n") + 1);
}

void RecordStream::classify(std::string_view text) {
  const auto prefix = text.substr(0, text.find('{'));
  const auto json = text.substr(prefix.size());
  if (!json.starts_with(kRecordStart)) {
    const bool continues =
        item_.kind == Kind::message && prefix.find(kMessageIndent) != std::string_view::npos;
    if (continues || prefix.find(kMessageStart) != std::string_view::npos) {
      item_.kind = Kind::message;
      return;
    }
    if (trim(text).empty()) {
      item_.kind = Kind::blank;
      return;
    }
  }
  if (json.empty()) return damage("it is not a record");
  if (const auto parsed = item_.entry.read(json, scanner_); !parsed) {
    return damage(item_.unended ? "it is half written" : parsed.error().message);
  }
  item_.kind = Kind::record;
  item_.wrapped |= !prefix.empty();
  item_.entry.file = name_;
  item_.entry.line = item_.line;
  last_.emplace(item_.entry.when, item_.entry.seq);
}

void RecordStream::damage(std::string problem) {
  item_.kind = Kind::damaged;
  item_.problem = std::move(problem);
}

std::optional<FirstRecord> peek_first_record(const Source& source) {
  if (!source.is_file) return std::nullopt;
  RecordStream stream(source, ReadMode::sparing);
  if (!stream.open()) return std::nullopt;
  for (int line = 0; line < kMaxLinesPeeked && stream.next() == Progress::ready; ++line) {
    const auto& item = stream.item();
    if (item.kind == RecordStream::Kind::record)
      return FirstRecord{item.entry.when, item.entry.seq, !item.entry.member("previous_chain").empty()};
  }
  return std::nullopt;
}

}  // namespace weir::logtools
