#include <algorithm>
#include <memory>

#include "base/diagnostics.hpp"
#include "cli/log/selection.hpp"
#include "logtools/query/listing.hpp"

namespace weir::cli {
namespace {

struct Flags {
  SelectionFlags selection;
  bool follow = false;
  bool json = false;
  bool csv = false;
  std::vector<std::string> fail_on;
};

int list_records(const Flags& flags) {
  using Format = logtools::Listing::Format;
  if (flags.json && flags.csv) throw Failure("give --json or --csv, not both");
  const auto format = flags.json ? Format::json : flags.csv ? Format::csv : Format::table;
  const bool hides_checkpoints = format == Format::table && flags.selection.filter.events.empty();
  const auto fail_on = logtools::FailOn::parse(flags.fail_on).value();
  const LogSelection selection(flags.selection);

  LogDisplay terminal;
  const bool merged = std::ranges::any_of(selection.sources, [&](const logtools::Source& source) {
    return logtools::unrotated_path(source.path) != logtools::unrotated_path(selection.sources.front().path);
  });
  logtools::Listing listing(format, terminal.wants_colour(), merged);
  logtools::Summary summary;
  if (fail_on.finding) add_earlier_runs(selection.sources, summary);
  const auto show = [&] { terminal.print(listing.take()); };
  const auto add = [&](const logtools::Entry& entry) {
    if (fail_on.any()) summary.add(entry);
    if (hides_checkpoints && entry.kind == audit::Event::checkpoint) return;
    listing.add(entry);
    if (listing.is_full()) show();
  };
  const auto pause = [&] {
    terminal.clear_progress();
    show();
  };
  const auto passed =
      selection.read(terminal, add, {.follow = flags.follow, .on_wait = pause}, &summary.verification);
  show();
  if (passed == 0 && format == Format::table) diagnostics::info("no record matches");
  return exit_code_for(fail_on, summary);
}

// What stands before the subcommand's name would otherwise be dropped without a word.
Command refusing_earlier_words(Command subcommand, const std::shared_ptr<Flags>& flags) {
  subcommand.run = [flags, name = subcommand.name, run = subcommand.run] {
    const auto filter = logtools::Filter::parse(flags->selection.filter, WallClock::now()).value();
    if (!flags->selection.names.empty() || !filter.passes_all() || !flags->fail_on.empty() || flags->follow ||
        flags->json || flags->csv) {
      throw Failure("put files and flags after \"weir log " + name +
                    "\"; its --help lists those that it takes");
    }
    return run();
  };
  return subcommand;
}

}  // namespace

Command log_command() {
  const auto flags = std::make_shared<Flags>();
  return {.name = "log",
          .summary = "Query audit logs",
          .examples =
              "  weir log --denied                        what the last run was refused\n"
              "  weir log summary                         what it contacted, how much left, and by which "
              "program\n"
              "  weir log /var/log/weir --since 2h --host .example.com\n"
              "  kubectl logs -f deploy/gate | weir log - --alerts",
          .options = flags->selection.options({
              {"-f,--follow", &flags->follow, "", "Wait for more records"},
              {"--json", &flags->json, "", "Print the records as they were written"},
              fail_on_option(flags->fail_on),
              {"--csv", &flags->csv, "", "Print CSV"},
          }),
          .subcommands = {refusing_earlier_words(log_runs_command(), flags),
                          refusing_earlier_words(log_summary_command(), flags),
                          refusing_earlier_words(log_packages_command(), flags),
                          refusing_earlier_words(log_diff_command(), flags),
                          refusing_earlier_words(log_report_command(), flags),
                          refusing_earlier_words(log_export_command(), flags),
                          refusing_earlier_words(log_verify_command(), flags)},
          .run = [flags] { return list_records(*flags); }};
}

}  // namespace weir::cli
