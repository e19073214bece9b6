#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace weir::audit {

// The most bytes that one byte of text can take in a JSON string.
constexpr std::size_t kMaxEscapeGrowth = 6;

// Writes `text` as a JSON string, with its quotes, and returns the end. Invisible characters become
// \u escapes, so that a log is safe on a terminal, and a byte that is not UTF-8 becomes the text \xff.
char* write_json_string(char* out, std::string_view text);
void append_json_string(std::string& out, std::string_view text);

// Builds the members of a JSON object.
//
//   JsonMembers more;
//   more.text("version", "1.0").texts("command", words).object("presets", presets);
//   log.write({.event = Event::start, .extra = more.members()});
class JsonMembers {
 public:
  JsonMembers& text(std::string_view name, std::string_view value);
  JsonMembers& texts(std::string_view name, std::span<const std::string> values);
  JsonMembers& number(std::string_view name, std::int64_t value);
  JsonMembers& flag(std::string_view name, bool value);
  JsonMembers& object(std::string_view name, const JsonMembers& value);
  JsonMembers& objects(std::string_view name, std::span<const JsonMembers> values);

  // `"a":1,"b":2`
  const std::string& members() const { return members_; }
  // `{"a":1,"b":2}`
  std::string to_object() const { return "{" + members_ + "}"; }

 private:
  void begin(std::string_view name);

  std::string members_;
};

}  // namespace weir::audit
