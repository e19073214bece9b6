#include "logtools/export/checkpoint.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>
#include <vector>

#include "base/kernel.hpp"
#include "base/text_file.hpp"
#include "logtools/reader/rotation.hpp"

namespace weir::logtools {
namespace {

constexpr auto kResourceNames = std::to_array<std::pair<std::string_view, const char*>>({
    {"version", "service.version"},
    {"machine", "host.name"},
    {"pod", "k8s.pod.name"},
    {"namespace", "k8s.namespace.name"},
    {"node", "k8s.node.name"},
});

std::string absolute_log_of(const Entry& entry) {
  std::error_code ignored;
  return std::filesystem::absolute(unrotated_path(entry.file), ignored).lexically_normal();
}

}  // namespace

Result<ExportCheckpoint> ExportCheckpoint::parse(std::string_view text) {
  ExportCheckpoint checkpoint;
  JsonScanner scanner;
  for (int number = 1; !text.empty(); ++number) {
    const auto line = take_line(text);
    // The file has no time and no event, so that nobody takes it for a log when it lies beside one.
    const auto start = fmt::format(R"({{"time":"2000-01-01T00:00:00.000000Z","event":"start",{})",
                                   line.substr(line.empty() ? 0 : 1));
    Entry entry;
    if (!entry.read(start, scanner) || scanner.find("exported_from") == nullptr ||
        entry.kind != audit::Event::start)
      return Error{fmt::format("line {} is not as `weir log export` writes it", number)};
    checkpoint.advance_to(entry);
    checkpoint.runs_.find(entry.run)->second.log = entry.member("exported_from");
  }
  return checkpoint;
}

std::string ExportCheckpoint::to_text() const {
  std::string text;
  for (const auto& [id, run] : runs_) {
    auto line = run.start;
    line.text("run", id).json("seq", std::to_string(run.seq)).member({"exported_from", run.log, true});
    text += line.str() + '\n';
  }
  return text;
}

bool ExportCheckpoint::has(const Entry& entry) const {
  const auto run = runs_.find(entry.run);
  return run != runs_.end() && entry.seq <= run->second.seq;
}

std::uint64_t ExportCheckpoint::missing_before(const Entry& entry) const {
  if (const auto run = runs_.find(entry.run); run != runs_.end()) return entry.seq - run->second.seq - 1;
  if (entry.seq <= 1) return 0;
  // A gate that is started on a file goes on with the count of the one before.
  const auto log = absolute_log_of(entry);
  std::uint64_t last = 0;
  for (const auto& [id, run] : runs_) {
    if (run.log == log && run.seq < entry.seq) last = std::max(last, run.seq);
  }
  return entry.seq - last - 1;
}

const Resource& ExportCheckpoint::advance_to(const Entry& entry) {
  auto found = runs_.find(entry.run);
  if (found == runs_.end()) {
    const std::string id(entry.run);
    found = runs_.emplace(id, Run{.log = absolute_log_of(entry), .resource = {{"service.instance.id", id}}})
                .first;
  }
  Run& run = found->second;
  run.seq = entry.seq;
  has_changed_ = true;
  // Each later file begins by saying again whose run it is.
  if (entry.kind != audit::Event::start &&
      (run.resource.contains("host.name") || entry.member("machine").empty()))
    return run.resource;
  run.start = {};
  for (const auto& [member, name] : kResourceNames) {
    const auto value = entry.member(member);
    run.start.text(member, value);
    if (!value.empty()) run.resource[name] = value;
  }
  const auto json = entry.member("labels");
  JsonObject kept;
  if (JsonScanner labels; labels.scan(json)) {
    for (const auto& label : labels.members()) {
      kept.member({label.name, label.value, true});
      run.resource[std::string("weir.label.").append(label.name)] = label.value;
    }
  }
  run.start.object("labels", kept);
  return run.resource;
}

void ExportCheckpoint::forget_old_runs() {
  // A run's id begins with its date, so the oldest come first.
  std::vector<std::string> without_log;
  for (const auto& [id, run] : runs_) {
    if (runs_.size() > kMaxRunsWithoutLog && !status_of(run.log)) without_log.push_back(id);
  }
  for (std::size_t i = 0; i + kMaxRunsWithoutLog < without_log.size(); ++i) runs_.erase(without_log[i]);
}

}  // namespace weir::logtools
