#include "launcher/files/changes.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/kernel.hpp"
#include "launcher/files/baseline.hpp"
#include "launcher/overlay/comparison.hpp"

namespace weir::launcher {
namespace {

constexpr auto kRepositorySettings =
    std::to_array<std::string_view>({"config", "config.worktree", "commondir"});

// One run could leave the configuration, and the next the HEAD that makes git obey it.
void mark_new_heads(std::vector<FileChange>& changes) {
  std::set<std::string_view> marked;
  for (const auto& change : changes) {
    if (!change.runs_as.empty()) marked.insert(change.path);
  }
  for (auto& change : changes) {
    if (change.kind != FileChange::Kind::created || name_of(change.path) != "HEAD") continue;
    const auto is_unmarked = [&](std::string_view name) {
      const auto path = join(parent_of(change.path), name);
      return !marked.contains(path) && status_of(path).has_value();
    };
    if (std::ranges::any_of(kRepositorySettings, is_unmarked)) change.runs_as = "git configuration";
  }
}

}  // namespace

std::string_view kind_in_repository(const std::string& path, const Stage* stage) {
  const auto is_beside_head = [&](const std::string& entry) {
    const auto head = join(parent_of(entry), "HEAD");
    return status_of(head) || (stage != nullptr && is_within(head, stage->target) &&
                               staged_status(*stage, relative_to(head, stage->target)));
  };
  if (std::ranges::count(kRepositorySettings, name_of(path)) > 0 && is_beside_head(path))
    return "git configuration";
  // The folder itself may have become a symlink.
  for (const auto& hooks : {path, parent_of(path)}) {
    if (name_of(hooks) == "hooks" && is_beside_head(hooks)) return "git hook";
  }
  return {};
}

FileReport find_changes(const FilePlan& plan, const audit::Run& run) {
  FileReport report;
  for (const auto& [top, baseline] : plan.before) {
    if (plan.mounts.at(top).access != Access::write || plan.is_inside_written_folder(top)) continue;
    const auto now = baseline->walk_again();
    const auto before = flatten(baseline->tree(), &now), after = flatten(now, &baseline->tree());
    for (auto& change : changes_between(before, after, top)) {
      change.runs_as = kind_in_repository(change.path, nullptr);
      // The rest is weir's own doing, such as its log.
      if (plan.lets_change(change.path)) report.changes.push_back(std::move(change));
    }
    std::set<std::string> unseen(before.unseen.begin(), before.unseen.end());
    unseen.insert(after.unseen.begin(), after.unseen.end());
    for (const auto& folder : unseen) {
      if (plan.lets_change(join(top, folder))) report.unseen.push_back(join(top, folder));
    }
  }
  for (const auto& stage : load_stages(run)) {
    try {
      for (const auto& change : without_implied_folders(staged_changes(stage))) {
        const auto path = join(stage.target, change.path);
        report.changes.push_back({path, change.kind, change.mode, true, kind_in_repository(path, &stage)});
        report.may_have_staged = true;
      }
    } catch (const Failure&) {
      report.may_have_staged = true;
      report.unseen.push_back(stage.target);  // `weir diff` will say why
    }
  }
  for (auto& change : report.changes) {
    for (const auto& [path, kind] : plan.run_by_host) {
      // The last is a new symlink on the way to it.
      if (change.path == path || parent_of(change.path) == path || is_within(path, change.path))
        change.runs_as = kind;
    }
  }
  mark_new_heads(report.changes);
  return report;
}

}  // namespace weir::launcher
