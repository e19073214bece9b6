#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weir::lab {

// Members and their values as Json::text() gives them: {{"event", "connect"}, {"port", "443"}}.
using Fields = std::vector<std::pair<std::string, std::string>>;

// A JSON value, read by a strict parser that is not the writer under test.
class Json {
 public:
  static Json parse(std::string_view text);
  // One value a line. A last line that has no end yet is left out.
  static std::vector<Json> parse_lines(std::string_view text);

  // A member that is missing has empty text.
  const Json& operator[](std::string_view key) const;
  bool has(std::string_view key) const;
  bool matches(const Fields& fields) const;
  // The elements of an array, or the values of an object in the order of keys().
  const std::vector<Json>& items() const { return items_; }
  const std::vector<std::string>& keys() const { return keys_; }

  // A string's content; for any other value, its JSON.
  const std::string& text() const { return text_; }
  std::int64_t number() const;
  bool operator==(std::string_view text) const { return text_ == text; }

 private:
  struct Reader;
  std::string text_;
  std::vector<std::string> keys_;
  std::vector<Json> items_;
};

std::ostream& operator<<(std::ostream& stream, const Json& value);

}  // namespace weir::lab
