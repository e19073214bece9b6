#include "cli/log/selection.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <unordered_set>

#include "base/descriptor_limit.hpp"
#include "base/diagnostics.hpp"
#include "logtools/query/summary.hpp"
#include "logtools/query/wording.hpp"

namespace weir::cli {
namespace {

// Half of a log would give answers that look whole.
void mention_rotated_files(const std::vector<logtools::Source>& sources) {
  for (const auto& source : sources) {
    if (!source.is_part) continue;
    const auto is_older_part = [&](const logtools::Source& other) {
      return other.path != source.path && logtools::unrotated_path(other.path) == source.path;
    };
    const auto exists = [&](const char* suffix) {
      return ::access((source.path + suffix).c_str(), F_OK) == 0;
    };
    if ((exists(".1") || exists(".1.gz")) && std::ranges::none_of(sources, is_older_part)) {
      diagnostics::info(
          fmt::format("{0} has older, rotated files; to read them too, name {0}*", source.path));
    }
  }
}

void mention_unknown_labels(const logtools::Filter& filter) {
  if (const auto count = filter.records_of_unknown_labels(); count > 0) {
    diagnostics::warn(fmt::format(
        "--label left out {} of runs whose labels are not known; name the file in which they start too",
        logtools::counted(count, "record")));
  }
}

logtools::ReadTotals read_unfiltered(const std::vector<logtools::Source>& sources, LogDisplay& terminal,
                                     logtools::ReadOptions options,
                                     const std::function<void(const logtools::Entry&)>& visit) {
  options.on_progress = [&](std::uint64_t done, std::uint64_t total) { terminal.show_progress(done, total); };
  options.on_damage = [&](const std::string& message) {
    terminal.clear_progress();
    diagnostics::warn(message);
  };
  if (!options.on_problem) options.on_problem = options.on_damage;
  // Each log that is followed keeps its descriptor.
  if (options.follow) raise_descriptor_limit();
  auto totals = logtools::read_records(sources, visit, options).value();
  terminal.clear_progress();
  return totals;
}

}  // namespace

Option SelectionFlags::names_option() {
  return {"LOG", &names, "FILE|RUN",
          "A file, a folder, a run, or - for standard input; by default the last run"};
}

std::vector<Option> SelectionFlags::options(std::vector<Option> more) {
  std::vector<Option> all = {
      names_option(),
      {"--since", &filter.since, "TIME", "From this time: 2h, yesterday, 09:15, 2026-03-14"},
      {"--until", &filter.until, "TIME", "Up to this time; a date includes its whole day"},
      {"--host", &filter.hosts, "RULE", "Destinations that this rule covers, such as .example.com"},
      {"--client", &filter.clients, "NAME", "A client, by name or source address"},
      {"--token", &filter.tokens, "ID", "What was done with the token that has this id"},
      {"--label", &filter.labels, "KEY=VALUE", "Runs with this label, machine, pod, namespace or node"},
      {"--program", &filter.programs, "NAME", "A program, by name or path"},
      {"--event", &filter.events, "EVENT", "Such as dns, connect, request or exec"},
      {"--reason", &filter.reasons, "REASON", "Such as not-allowed or metadata"},
      {"--decision", &filter.decisions, "DECISION", "allow, deny or would-deny"},
      {"--denied", &filter.denied, "", "What was denied, or would have been in observe mode"},
      {"--alerts", &filter.alerts, "",
       "Metadata attempts, credential misuse, canaries, changed tools, limits"},
  };
  std::ranges::move(more, std::back_inserter(all));
  return all;
}

Option fail_on_option(std::vector<std::string>& values) {
  return {"--fail-on", &values, "WHAT", "Exit with 1 if there is one of these: denied, alert or finding"};
}

int exit_code_for(const logtools::FailOn& fail_on, const logtools::Summary& summary) {
  const auto cause = fail_on.cause_in(summary);
  if (cause.empty()) return kExitYes;
  diagnostics::error("failed: " + cause);
  return kExitNo;
}

LogSelection::LogSelection(const SelectionFlags& flags)
    : filter(logtools::Filter::parse(flags.filter, WallClock::now()).value()),
      sources(logtools::find_sources(flags.names).value()) {
  mention_rotated_files(sources);
}

std::uint64_t LogSelection::read(LogDisplay& terminal,
                                 const std::function<void(const logtools::Entry&)>& visit,
                                 logtools::ReadOptions options, logtools::Verification* verification) const {
  std::uint64_t passed = 0;
  auto totals = read_unfiltered(sources, terminal, std::move(options), [&](const logtools::Entry& entry) {
    if (!filter.passes(entry)) return;
    ++passed;
    visit(entry);
  });
  mention_unknown_labels(filter);
  if (verification != nullptr) *verification = std::move(totals.verification);
  return passed;
}

logtools::Verification LogSelection::read_with_ends(LogDisplay& terminal,
                                                    const std::function<void(const logtools::Entry&)>& visit,
                                                    const logtools::ReadOptions& options) const {
  if (filter.passes_all()) return read_unfiltered(sources, terminal, options, visit).verification;
  std::unordered_set<std::string> open;
  const auto choose = [&](const logtools::Entry& entry) {
    using audit::Event;
    const auto key = [&] { return connection_key(entry, entry.id); };
    const bool belongs = entry.kind == Event::end ? open.erase(key()) > 0
                                                  : entry.kind == Event::progress && open.contains(key());
    if (!belongs && !filter.passes(entry)) return;
    const bool opens = entry.passed() && (entry.kind == Event::connect || entry.kind == Event::request);
    if (opens && open.size() < logtools::kMaxOpenConnections) open.insert(key());
    visit(entry);
  };
  auto totals = read_unfiltered(sources, terminal, options, choose);
  mention_unknown_labels(filter);
  return std::move(totals.verification);
}

}  // namespace weir::cli
