#include "logtools/query/listing.hpp"

#include <array>
#include <utility>

#include "base/text.hpp"
#include "logtools/query/label_filter.hpp"
#include "logtools/query/wording.hpp"

namespace weir::logtools {
namespace {

// The rows that are aligned with each other before any is shown.
constexpr std::size_t kPageRows = 1000;
constexpr std::size_t kPageBytes = 64 * 1024;

constexpr auto kCsvColumns = std::to_array<std::string_view>(
    {"time",     "run",         "seq",       "event",     "id",          "previous",   "client",
     "token_id", "source",      "pid",       "program",   "via",         "decision",   "reason",
     "rule",     "host",        "port",      "address",   "server_name", "type",       "method",
     "path",     "query_bytes", "location",  "status",    "bytes_up",    "bytes_down", "duration_ms",
     "error",    "credential",  "count",     "alert",     "detail",      "hint",       "command",
     "argv",     "change",      "limit",     "exit_code", "actions",     "operation",  "tool",
     "model",    "tokens_in",   "tokens_out"});

// RFC 4180.
void append_csv_field(std::string& out, std::string_view value) {
  auto text = printable(value);
  // A spreadsheet would run such a field as a formula.
  if (const auto start = trim(text); start.find_first_of("=+-@") == 0) text.insert(0, "'");
  // Some spreadsheets split at a semicolon.
  if (text.find_first_of(",;\"") == std::string::npos) {
    out += text;
    return;
  }
  out += '"';
  for (const char c : text) out.append(c == '"' ? 2 : 1, c);
  out += '"';
}

void append_csv_row(std::string& out, const Entry& entry) {
  for (const auto column : kCsvColumns) {
    const bool is_command = column == "command" || column == "argv";
    append_csv_field(out, is_command ? command_in(entry, column) : entry.member(column));
    out += ',';
  }
  out.back() = '\n';
}

TextTable::Row table_row(const Entry& entry) {
  const auto verdict = entry.is_denial() ? Tone::bad : entry.decision == "allow" ? Tone::good : Tone::warning;
  const bool is_trouble = entry.alert || entry.kind == audit::Event::gap;
  const auto rest = is_trouble                                      ? Tone::bad
                    : entry.decision.empty() && entry.error.empty() ? Tone::faint
                                                                    : Tone::plain;
  return {{format_time(entry.when, Zone::local, kToMilliseconds), Tone::faint},
          {std::string(entry.event), rest},
          {std::string(entry.decision), verdict},
          {who(entry)},
          {what(entry), is_trouble ? Tone::bad : Tone::plain},
          {(entry.alert ? "ALERT " : "") + outcome(entry), rest}};
}

TextTable record_table(bool shows_run) {
  std::vector<TextTable::Column> columns = {
      {"Time (" + zone_name(Zone::local) + ")"}, {"Event"}, {"Decision"}, {"Who"}, {"What"}, {"Details"}};
  if (shows_run) columns.insert(columns.begin() + 1, {"Run"});
  return TextTable(std::move(columns));
}

TextTable::Row with_run(TextTable::Row row, std::string_view run) {
  row.insert(row.begin() + 1, {std::string(run), Tone::faint});
  return row;
}

}  // namespace

Listing::Listing(Format format, bool colour, bool merged)
    : format_(format), colour_(colour), shows_run_(merged), table_(record_table(merged)) {
  if (format != Format::csv) return;
  for (const auto column : kCsvColumns) append_part(text_, ",", column);
  text_ += '\n';
}

void Listing::add(const Entry& entry) {
  switch (format_) {
    case Format::table:
      return add_row(entry);
    case Format::csv:
      return append_csv_row(text_, entry);
    case Format::json:
      text_.append(entry.json).push_back('\n');
  }
}

void Listing::add_row(const Entry& entry) {
  if (!first_run_) first_run_ = entry.run;
  if (!shows_run_ && entry.run != *first_run_) {
    shows_run_ = true;
    const auto narrow = std::exchange(table_, record_table(true));
    for (const auto& row : narrow.rows()) table_.add(with_run(row, *first_run_));
  }
  auto row = table_row(entry);
  if (entry.kind == audit::Event::start) append_part(row.back().text, ", ", describe_attribution(entry));
  table_.add(shows_run_ ? with_run(std::move(row), entry.run) : std::move(row));
}

bool Listing::is_full() const {
  return table_.rows().size() >= kPageRows || text_.size() >= kPageBytes;
}

std::string Listing::take() {
  return format_ == Format::table ? table_.take_text(colour_) : std::exchange(text_, {});
}

}  // namespace weir::logtools
