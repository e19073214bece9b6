#include "policy/file/yaml_edit.hpp"

#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

namespace weir::policy::yaml {
namespace {

std::string with_new_rule(std::string_view text,
                          const std::vector<std::string>& path = {"network", "allow"}) {
  const auto edited = append_items(text, "p.yaml", path, "- new  # why\n");
  return edited ? *edited : edited.error().message;
}

TEST(YamlEdit, AddsInTheStyleOfTheFileAndKeepsTheRest) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "network:\n  allow:\n    - new  # why\n"},
      {"# only this\n", "# only this\nnetwork:\n  allow:\n    - new  # why\n"},
      {"network:\n  allow:\n    - a  # one\n    # - old\n\n  # about deny\n  deny: [b]\n",
       "network:\n  allow:\n    - a  # one\n    # - old\n    - new  # why\n\n  # about deny\n  deny: [b]\n"},
      {"network:\n  allow:\n  - a\n# stray\n  - rule: b\n    query: [x]\n  # about deny\n  deny: c",
       "network:\n  allow:\n  - a\n# stray\n  - rule: b\n    query: [x]\n  - new  # why\n  # about deny\n  "
       "deny: c"},
      {"Network:\n    Allow:\n        - *.a", "Network:\n    Allow:\n        - *.a\n        - new  # why"},
      {"\ufeff# caf\xe9\r\nnetwork:\r\n  allow:\r\n    - a\r\n",
       "\ufeff# caf\xe9\r\nnetwork:\r\n  allow:\r\n    - a\r\n    - new  # why\r\n"},
      {"network:\r  allow:\r  - a\r", "network:\r  allow:\r  - a\r  - new  # why\r"},
      {"network:\n\u00a0\u00a0allow:\n\u00a0\u00a0- a\n",
       "network:\n\u00a0\u00a0allow:\n\u00a0\u00a0- a\n\u00a0\u00a0- new  # why\n"},
      {"---\nfiles:\n    read: a\n...\n",
       "---\nfiles:\n    read: a\nnetwork:\n    allow:\n        - new  # why\n...\n"},
      {"network:\n  mode: observe\nenv: {}\n",
       "network:\n  mode: observe\n  allow:\n    - new  # why\nenv: {}\n"},
      {"network:\n  allow:  # none\n  deny: a\n",
       "network:\n  allow:  # none\n    - new  # why\n  deny: a\n"},
      {"network:\n  allow: []  # none\n", "network:\n  allow:  # none\n    - new  # why\n"},
      {"network: ~\n", "network:\n  allow:\n    - new  # why\n"},
      {"network:\n  allow: a  # one\n", "network:\n  allow: [a, new]  # one\n"},
      {"network:\n  allow: &mine [a, 'b]']  # [c]\n", "network:\n  allow: &mine [a, 'b]', new]  # [c]\n"},
      {"network:\n  allow: [\n    a  # it's ]\n  ]\n",
       "network:\n  allow: [\n    a,  # it's ]\n    new\n  ]\n"},
      {"network:\n  allow: [\n    a,\n  ]\n", "network:\n  allow: [\n    a,\n    new,\n  ]\n"},
      {"network: { deny: [a] }\n", "network: { deny: [a], allow: [new] }\n"},
      {"network: {allow: a, deny: b}\n", "network: {allow: [a, new], deny: b}\n"},
      {R"({"clients":{"c":{"network":{"allow":[]}}},"network":{"allow":["a"]}})",
       R"({"clients":{"c":{"network":{"allow":[]}}},"network":{"allow":["a", "new"]}})"},
      {"{\n  \"version\": 1\n}\n", "{\n  \"version\": 1,\n  \"network\": {\"allow\": [\"new\"]}\n}\n"},
      {std::string("\xff\xfe{\0}\0", 6), "{network: {allow: [new]}}"},
  };
  for (const auto& [before, after] : cases) EXPECT_EQ(with_new_rule(before), after) << before;
}

TEST(YamlEdit, RefusesAListThatAnAliasShares) {
  const std::string text = "network:\n  allow: &all\n    - a\n  quiet: *all\n";
  EXPECT_TRUE(with_new_rule(text).starts_with("p.yaml:2: weir cannot add here"));
  EXPECT_TRUE(with_new_rule(text, {"network", "quiet"}).starts_with("p.yaml:4: weir cannot add here"));
  EXPECT_EQ(with_new_rule(text, {"network", "deny"}), text + "  deny:\n    - new  # why\n");
}

TEST(YamlEdit, TriesSoManyPlacesOnOneLine) {
  const auto with_places = [](int count) {
    std::string text = "{x: '";
    for (int place = 1; place < count; ++place) text += "allow ";
    return with_new_rule(text + "', allow: [a]}", {"allow"});
  };
  EXPECT_TRUE(with_places(100).ends_with("[a, new]}"));
  EXPECT_TRUE(with_places(101).starts_with("p.yaml:1: weir cannot add here"));
}

}  // namespace
}  // namespace weir::policy::yaml
