#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "cli/log/display.hpp"
#include "logtools/query/filter.hpp"
#include "logtools/query/verdict.hpp"
#include "logtools/reader/reader.hpp"

namespace weir::cli {

// What the command line says about which records to read.
struct SelectionFlags {
  std::vector<std::string> names;
  logtools::FilterFlags filter;

  Option names_option();
  // The names, the filters, and then `more`.
  std::vector<Option> options(std::vector<Option> more);
};

// Those records. It throws for a bad flag or name.
struct LogSelection {
  explicit LogSelection(const SelectionFlags& flags);

  // Returns how many passed the filter.
  std::uint64_t read(LogDisplay& terminal, const std::function<void(const logtools::Entry&)>& visit,
                     logtools::ReadOptions options = {},
                     logtools::Verification* verification = nullptr) const;
  // For sums: a connection's bytes count if its decision passes, though its `end` has no decision.
  logtools::Verification read_with_ends(LogDisplay& terminal,
                                        const std::function<void(const logtools::Entry&)>& visit,
                                        const logtools::ReadOptions& options) const;

  logtools::Filter filter;
  std::vector<logtools::Source> sources;
};

Option fail_on_option(std::vector<std::string>& values);
// Says why, if that is a failure.
int exit_code_for(const logtools::FailOn& fail_on, const logtools::Summary& summary);

Command log_runs_command();
Command log_summary_command();
Command log_packages_command();
Command log_diff_command();
Command log_report_command();
Command log_verify_command();
Command log_export_command();

}  // namespace weir::cli
