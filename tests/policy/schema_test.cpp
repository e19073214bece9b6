#include <gtest/gtest.h>

#include <set>

#include "base/text_file.hpp"
#include "tests/lab/files.hpp"
#include "tests/lab/json.hpp"
#include "tests/lab/lab.hpp"
#include "tests/policy/fixture.hpp"

namespace weir::policy {
namespace {

using lab::Json;
using Words = std::set<std::string>;

// Walks the schema, and at each place asks the loader what it takes there. For a word that is like none
// that it knows, its error lists them all.
class SchemaWalk {
 public:
  explicit SchemaWalk(const Json& root) : root_(root) { walk(root, "", ""); }

  int maps = 0, choices = 0, examples = 0;

 private:
  static Words offered_by(const std::string& yaml) {
    const auto error = yaml_error(yaml);
    constexpr std::string_view kLead = "use one of: ";
    if (!lab::contains(error, kLead)) return {error};
    const auto words = split_words(std::string_view(error).substr(error.find(kLead) + kLead.size()), ", ");
    return {words.begin(), words.end()};
  }

  // `before` and `after` are the YAML around this place.
  void walk(const Json& schema, const std::string& before, const std::string& after) {
    const auto& reference = schema["$ref"].text();
    if (!reference.empty())
      return walk(root_["$defs"][reference.substr(reference.rfind('/') + 1)], before, after);
    for (const auto& choice : schema["anyOf"].items()) walk(choice, before, after);
    if (schema.has("items")) walk(schema["items"], before + "[", "]" + after);
    if (schema["additionalProperties"].has("properties"))
      walk(schema["additionalProperties"], before + "{name: ", "}" + after);

    if (schema.has("properties")) {
      ++maps;
      const auto& keys = schema["properties"].keys();
      EXPECT_EQ(schema["additionalProperties"], "false") << before;
      EXPECT_EQ(offered_by(before + "{qqqqqqqq: 1}" + after), Words(keys.begin(), keys.end())) << before;
      for (const auto& key : keys) walk(schema["properties"][key], before + "{" + key + ": ", "}" + after);
    }
    if (schema.has("enum")) {
      ++choices;
      Words words;
      for (const auto& word : schema["enum"].items()) words.insert(word.text());
      EXPECT_EQ(offered_by(before + "qqqqqqqq" + after), words) << before;
    }
    // The entry around an example may lack a required key, but the example itself is never at fault.
    for (const auto& example : schema["examples"].items()) {
      ++examples;
      EXPECT_FALSE(lab::contains(yaml_error(before + example.text() + after), example.text())) << before;
      EXPECT_TRUE(lab::contains(yaml_error(before + "qqqqqqqq" + after), "qqqqqqqq")) << before;
    }
  }

  const Json& root_;
};

TEST(Schema, HasExactlyTheKeysChoicesAndUnitsOfTheLoader) {
  const auto schema = Json::parse(lab::read_text(lab::source_path("config/policy.schema.json")));
  const SchemaWalk walk(schema);
  EXPECT_GE(walk.maps, 20);
  EXPECT_GE(walk.choices, 5);
  EXPECT_GE(walk.examples, 50);
}

}  // namespace
}  // namespace weir::policy
