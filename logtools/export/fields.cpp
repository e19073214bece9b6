#include "logtools/export/fields.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "audit/json.hpp"
#include "audit/masking.hpp"
#include "audit/time.hpp"
#include "base/text.hpp"
#include "logtools/query/wording.hpp"

namespace weir::logtools {

void JsonObject::begin(std::string_view name) {
  text_ += text_.empty() ? '{' : ',';
  audit::append_json_string(text_, name);
  text_ += ':';
}

JsonObject& JsonObject::member(const JsonScanner::Member& member) {
  begin(member.name);
  if (member.is_string) {
    audit::append_json_string(text_, member.value);
  } else {
    text_ += member.value;
  }
  return *this;
}

JsonObject& JsonObject::text(std::string_view name, std::string_view value) {
  return value.empty() ? *this : member({name, value, true});
}

JsonObject& JsonObject::number(std::string_view name, std::optional<std::int64_t> value) {
  return value ? json(name, std::to_string(*value)) : *this;
}

JsonObject& JsonObject::json(std::string_view name, std::string_view value) {
  return value.empty() ? *this : member({name, value, false});
}

RecordFields::RecordFields(const Entry& entry) {
  // Release 0.1.0 masked nothing.
  const std::string_view command = entry.kind == audit::Event::exec ? "argv" : "command";
  for (const auto& member : entry.members->members()) {
    if (member.name != command && member.name != "v" && member.name != "time") rest_.push_back(member);
  }
  for (const auto& word : audit::mask_arguments(entry.words(command))) {
    masked_command_ += masked_command_.empty() ? '[' : ',';
    audit::append_json_string(masked_command_, word);
  }
  if (!masked_command_.empty()) rest_.push_back({command, masked_command_ += ']'});
}

std::string_view RecordFields::take_text(std::string_view name) {
  const auto found = std::ranges::find(rest_, name, &JsonScanner::Member::name);
  if (found == rest_.end() || !found->is_string) return {};
  const auto text = found->value;
  rest_.erase(found);
  return text;
}

std::optional<std::int64_t> RecordFields::take_number(std::string_view name) {
  const auto found = std::ranges::find(rest_, name, &JsonScanner::Member::name);
  const auto number = found == rest_.end() || found->is_string ? std::nullopt : parse_int64(found->value);
  if (number) rest_.erase(found);
  return number;
}

std::optional<std::int64_t> parse_int64(std::string_view text) {
  const auto number = parse_decimal(text);
  if (!number || *number > std::uint64_t{std::numeric_limits<std::int64_t>::max()}) return std::nullopt;
  return static_cast<std::int64_t>(*number);
}

std::string record_uid(const Entry& entry) {
  // Only the exporter's own `gap` has no `seq`.
  return entry.seq != 0 ? fmt::format("{}:{}", entry.run, entry.seq)
                        : fmt::format("{}:before:{}", entry.run, entry.member("before_seq"));
}

std::string record_message(const Entry& entry) {
  std::string text(entry.decision);
  append_part(text, " ", entry.event);
  append_part(text, " ", what(entry));
  append_part(text, ": ", outcome(entry));
  return printable(text);
}

WallTime time_of_event(const Entry& entry) {
  return std::max(audit::Timestamp::parse(entry.member("happened")).value_or(entry.when), WallTime());
}

std::optional<std::int64_t> source_port(const Entry& entry) {
  return parse_int64(entry.source.substr(entry.source.rfind(':') + 1));
}

}  // namespace weir::logtools
