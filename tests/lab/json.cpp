#include "tests/lab/json.hpp"

#include <simdjson.h>

#include <algorithm>

#include "base/result.hpp"
#include "base/text.hpp"

namespace weir::lab {

struct Json::Reader {
  static Json copy(simdjson::dom::element element) {
    Json value;
    value.text_ = element.is_string() ? std::string(std::string_view(element)) : simdjson::minify(element);
    if (element.is_array()) {
      for (const auto item : simdjson::dom::array(element)) value.items_.push_back(copy(item));
    } else if (element.is_object()) {
      for (const auto member : simdjson::dom::object(element)) {
        value.keys_.emplace_back(member.key);
        value.items_.push_back(copy(member.value));
      }
    }
    return value;
  }
};

Json Json::parse(std::string_view text) {
  simdjson::dom::parser parser;
  simdjson::dom::element root;
  if (parser.parse(simdjson::padded_string(text)).get(root) != simdjson::SUCCESS)
    throw Failure("not JSON: " + printable(text));
  return Reader::copy(root);
}

std::vector<Json> Json::parse_lines(std::string_view text) {
  auto lines = split(text, '\n');
  if (!lines.empty()) lines.pop_back();
  std::vector<Json> values(lines.size());
  std::ranges::transform(lines, values.begin(), parse);
  return values;
}

const Json& Json::operator[](std::string_view key) const {
  static const Json missing;
  const auto found = std::ranges::find(keys_, key);
  return found == keys_.end() ? missing : items_[found - keys_.begin()];
}

bool Json::has(std::string_view key) const {
  return std::ranges::find(keys_, key) != keys_.end();
}

bool Json::matches(const Fields& fields) const {
  return std::ranges::all_of(fields, [&](const auto& field) { return (*this)[field.first] == field.second; });
}

std::int64_t Json::number() const {
  if (text_.find_first_of("-0123456789") != 0) throw Failure("not a number: \"" + text_ + '"');
  return std::stoll(text_);
}

std::ostream& operator<<(std::ostream& stream, const Json& value) {
  return stream << value.text();
}

}  // namespace weir::lab
