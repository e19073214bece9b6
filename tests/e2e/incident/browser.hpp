#pragma once

#include <string>
#include <vector>

#include "tests/lab/files.hpp"
#include "tests/lab/json.hpp"
#include "tests/lab/process.hpp"

namespace weir::lab {

// One tab of headless Chromium, driven by the DevTools protocol over a pipe.
class Browser {
 public:
  Browser();
  ~Browser();

  // `parameters` is a JSON object. Returns the result.
  Json call(const std::string& method, const std::string& parameters = "{}");
  // Returns when the page has loaded.
  void open(const std::string& path);
  // The value of a JavaScript expression, which must have no double quote or backslash.
  std::string evaluate(const std::string& expression);
  // Every URL that the last page has asked for, itself included, but not data: URLs.
  std::vector<std::string> requests() const;

 private:
  std::vector<Json> messages() const;

  TempDir profile_;
  Process process_;
  std::string session_;
  int calls_ = 0;
  std::size_t first_of_page_ = 0;
};

}  // namespace weir::lab
