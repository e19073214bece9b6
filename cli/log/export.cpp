#include "app/export/export.hpp"

#include <memory>

#include "cli/log/selection.hpp"

namespace weir::cli {
namespace {

struct ExportFlags {
  SelectionFlags selection;
  std::optional<std::string> format;
  app::ExportOptions options;
};

int export_records(const ExportFlags& flags) {
  using Format = app::ExportOptions::Format;
  if (flags.format != "ocsf" && flags.format != "otlp") throw Failure("give --format ocsf or --format otlp");
  auto filter = logtools::Filter::parse(flags.selection.filter, WallClock::now()).value();
  LogDisplay terminal;
  auto options = flags.options;
  options.format = flags.format == "ocsf" ? Format::ocsf : Format::otlp;
  options.names = flags.selection.names;
  options.passes = [&](const logtools::Entry& entry) { return filter.passes(entry); };
  options.print = [&](std::string_view text) { terminal.print(text); };
  return app::export_log(options) ? kExitYes : kExitNo;
}

}  // namespace

Command log_export_command() {
  const auto flags = std::make_shared<ExportFlags>();
  return {
      .name = "export",
      .summary = "Print records as OCSF or OTLP, or send them to a collector",
      .examples =
          "  weir log export --format ocsf > events.jsonl\n"
          "  weir log export /var/log/weir --format otlp --to http://collector:4318 -f --checkpoint sent",
      .options = flags->selection.options({
          {"--format", &flags->format, "FORMAT", "ocsf or otlp"},
          {"--to", &flags->options.to, "URL",
           "Post to URL/v1/logs; - prints, whatever OTEL_EXPORTER_OTLP_ENDPOINT says"},
          {"-f,--follow", &flags->options.follow, "", "Wait for more records, and for new logs in a folder"},
          {"--checkpoint", &flags->options.checkpoint, "FILE",
           "Note here what was exported, and go on from there"},
      }),
      .run = [flags] { return export_records(*flags); }};
}

}  // namespace weir::cli
