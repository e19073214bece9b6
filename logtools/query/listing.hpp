#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "logtools/query/text_table.hpp"
#include "logtools/reader/entry.hpp"

namespace weir::logtools {

// Records as a table, JSON Lines or CSV, in memory that does not grow with their number.
class Listing {
 public:
  enum class Format { table, json, csv };

  // A table names the run of each row if it is `merged` from several logs, or else from the page on which
  // a second run appears.
  Listing(Format format, bool colour, bool merged = false);

  void add(const Entry& entry);
  // Whether enough has gathered to be worth a write.
  bool is_full() const;
  std::string take();

 private:
  void add_row(const Entry& entry);

  Format format_;
  bool colour_;
  bool shows_run_;
  std::optional<std::string> first_run_;
  TextTable table_;
  std::string text_;
};

}  // namespace weir::logtools
