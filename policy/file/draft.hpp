#pragma once

#include <optional>
#include <string>
#include <vector>

#include "policy/settings.hpp"

namespace weir::policy {

// A policy on its way to being printed. No text in it can break out of its value or comment.
struct Draft {
  struct Entry {
    // Empty for a line that is only a comment.
    std::string rule;
    std::string comment;
    std::vector<std::string> addresses, except, query;
    // A content option, as in "git: {push: [refs/heads/main]}". It is written as it stands.
    std::string content;

    // As `--allow` takes it, without `addresses` and `except`.
    std::string on_one_line() const;
  };
  struct Level {
    std::string name;
    std::string comment;
    std::optional<Mode> mode;
    std::vector<Entry> allow, deny;
  };

  // Comments before and after the rest.
  std::vector<std::string> preface, notes;
  Level top;
  std::vector<Level> clients;
  FileSettings files;
  std::string mcp;  // the value of that key, which is written as it stands

  std::string to_yaml() const;
  // As the items of a list that is not indented.
  static std::string to_items(const std::vector<Entry>& entries);
};

}  // namespace weir::policy
