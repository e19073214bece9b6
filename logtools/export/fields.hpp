#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "logtools/reader/entry.hpp"
#include "logtools/reader/json_scanner.hpp"

// What the formats of an export have in common.
namespace weir::logtools {

// Where a run took place, by OpenTelemetry's names: host.name, k8s.pod.name, weir.label.team.
using Resource = std::map<std::string, std::string>;

// Writes a JSON object. It leaves out what is empty, so a mapping needs no test for each field.
class JsonObject {
 public:
  JsonObject& text(std::string_view name, std::string_view value);
  JsonObject& number(std::string_view name, std::optional<std::int64_t> value);
  JsonObject& json(std::string_view name, std::string_view value);
  JsonObject& object(std::string_view name, const JsonObject& value) { return json(name, value.str()); }
  // Even if it is empty.
  JsonObject& member(const JsonScanner::Member& member);

  // Empty if there is no member.
  std::string str() const { return text_.empty() ? "" : text_ + '}'; }

 private:
  void begin(std::string_view name);

  std::string text_;
};

// A record's members, each of which is taken once, so that what no mapping takes is exported all the same.
class RecordFields {
 public:
  explicit RecordFields(const Entry& entry);
  RecordFields(const RecordFields&) = delete;

  // These leave a member of another type where it is.
  std::string_view take_text(std::string_view name);
  std::optional<std::int64_t> take_number(std::string_view name);

  const std::vector<JsonScanner::Member>& rest() const { return rest_; }

 private:
  std::vector<JsonScanner::Member> rest_;
  std::string masked_command_;
};

// None unless it is digits only, and fits.
std::optional<std::int64_t> parse_int64(std::string_view text);

// "RUN:SEQ", by which a receiver can drop a record that came twice.
std::string record_uid(const Entry& entry);
// One line for people: "deny connect example.com:443: not-allowed: no rule allows it".
std::string record_message(const Entry& entry);
// When it happened, which for a record that was written late is before its `time`.
WallTime time_of_event(const Entry& entry);
std::optional<std::int64_t> source_port(const Entry& entry);

}  // namespace weir::logtools
