#include "audit/reader/entry.hpp"

#include <simdjson.h>

#include <algorithm>
#include <array>

#include "audit/reader/dates.hpp"
#include "audit/time.hpp"

namespace weir::audit {
namespace {

static_assert(EntryParser::kPadding >= simdjson::SIMDJSON_PADDING);

struct Field {
  std::string_view name;
  std::string_view Entry::* text = nullptr;
  std::uint64_t Entry::* number = nullptr;
  bool Entry::* flag = nullptr;
};

constexpr auto kFields = std::to_array<Field>({
    {"time", &Entry::time},
    {"run", &Entry::run},
    {"event", &Entry::event},
    {"client", &Entry::client},
    {"source", &Entry::source},
    {"program", &Entry::program},
    {"via", &Entry::via},
    {"decision", &Entry::decision},
    {"reason", &Entry::reason},
    {"rule", &Entry::rule},
    {"host", &Entry::host},
    {"address", &Entry::address},
    {"server_name", &Entry::server_name},
    {"type", &Entry::type},
    {"method", &Entry::method},
    {"path", &Entry::path},
    {"location", &Entry::location},
    {"error", &Entry::error},
    {"credential", &Entry::credential},
    {"detail", &Entry::detail},
    {"hint", &Entry::hint},
    {.name = "seq", .number = &Entry::seq},
    {.name = "id", .number = &Entry::id},
    {.name = "previous", .number = &Entry::previous},
    {.name = "pid", .number = &Entry::pid},
    {.name = "port", .number = &Entry::port},
    {.name = "query_bytes", .number = &Entry::query_bytes},
    {.name = "status", .number = &Entry::status},
    {.name = "bytes_up", .number = &Entry::bytes_up},
    {.name = "bytes_down", .number = &Entry::bytes_down},
    {.name = "duration_ms", .number = &Entry::duration_ms},
    {.name = "count", .number = &Entry::count},
    {.name = "alert", .flag = &Entry::alert},
});

// A hash table with open addressing, since finding fields would otherwise cost as much as parsing.
constexpr std::size_t kSlots = 256;

constexpr std::size_t slot_of(std::string_view name) {
  if (name.empty()) return 0;
  return (name.size() * 31 + static_cast<std::uint8_t>(name.front()) * 7 +
          static_cast<std::uint8_t>(name.back())) %
         kSlots;
}

constexpr auto kFieldInSlot = [] {
  std::array<Field, kSlots> slots{};
  for (const auto& field : kFields) {
    auto slot = slot_of(field.name);
    while (!slots[slot].name.empty()) slot = (slot + 1) % kSlots;
    slots[slot] = field;
  }
  return slots;
}();

// A member of the wrong type is left out, like one that this version does not know.
void store(Entry& entry, std::string_view name, simdjson::dom::element value) {
  for (auto slot = slot_of(name); !kFieldInSlot[slot].name.empty(); slot = (slot + 1) % kSlots) {
    const Field& field = kFieldInSlot[slot];
    if (field.name != name) continue;
    [[maybe_unused]] const auto error = field.text != nullptr     ? value.get(entry.*field.text)
                                        : field.number != nullptr ? value.get(entry.*field.number)
                                                                  : value.get(entry.*field.flag);
    return;
  }
}

}  // namespace

struct EntryParser::State {
  simdjson::dom::parser parser;
  simdjson::dom::object record;
};

EntryParser::EntryParser() : state_(std::make_unique<State>()) {}
EntryParser::~EntryParser() = default;

Result<> EntryParser::parse(std::string_view json, Entry& entry) {
  const auto error = state_->parser.parse(json.data(), json.size(), false).get(state_->record);
  if (error == simdjson::UTF8_ERROR) return Error{"it is not UTF-8"};
  if (error != simdjson::SUCCESS) return Error{"it is not a whole JSON object"};
  entry = {.json = json, .parser = this};
  for (const auto [name, value] : state_->record) store(entry, name, value);

  auto when = Timestamp::parse(entry.time);
  if (!when) when = parse_date(entry.time);
  if (!when || entry.event.empty()) return Error{R"(it has no "time" or no "event")"};
  entry.when = *when;
  if (const auto* known = std::ranges::find(kEventNames, entry.event); known != kEventNames.end()) {
    entry.kind = static_cast<Event>(known - kEventNames.begin());
  }
  return {};
}

std::optional<std::string_view> EntryParser::unwrap(std::string_view json) {
  std::string_view inner;
  if (state_->parser.parse(json.data(), json.size(), false)["log"].get(inner) != simdjson::SUCCESS)
    return std::nullopt;
  return inner;
}

std::string Entry::member(std::string_view name) const {
  simdjson::dom::element value;
  if (parser->state_->record[name].get(value) != simdjson::SUCCESS) return {};
  std::string_view text;
  return value.get(text) == simdjson::SUCCESS ? std::string(text) : simdjson::to_string(value);
}

std::vector<std::string> Entry::words(std::string_view name) const {
  std::vector<std::string> found;
  simdjson::dom::array array;
  if (parser->state_->record[name].get(array) != simdjson::SUCCESS) return found;
  for (const auto item : array) {
    if (std::string_view text; item.get(text) == simdjson::SUCCESS) found.emplace_back(text);
  }
  return found;
}

}  // namespace weir::audit
