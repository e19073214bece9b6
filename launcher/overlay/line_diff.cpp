#include "launcher/overlay/line_diff.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

namespace weir::launcher {
namespace {

using Lines = std::span<const std::string_view>;

constexpr std::size_t kContext = 3;

// Each with its line feed, if it has one.
std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

// The shortest edit, as one of ' ', '-' and '+' for each line. This is the greedy algorithm of Myers,
// "An O(ND) Difference Algorithm and Its Variations". reach[d][i] is how far into `before` one gets
// with d edits, of which i are deletions.
std::optional<std::string> shortest_edit(Lines before, Lines after) {
  std::vector<std::vector<std::size_t>> reach;
  const auto came_by_insertion = [&](std::size_t edits, std::size_t deletions) {
    return deletions == 0 ||
           (deletions != edits && reach[edits - 1][deletions - 1] < reach[edits - 1][deletions]);
  };
  const auto start_of = [&](std::size_t edits, std::size_t deletions) -> std::size_t {
    if (edits == 0) return 0;
    return came_by_insertion(edits, deletions) ? reach[edits - 1][deletions]
                                               : reach[edits - 1][deletions - 1] + 1;
  };
  const auto trace_back = [&](std::size_t edits, std::size_t deletions) {
    std::string script;
    for (;; --edits) {
      script.append(reach[edits][deletions] - start_of(edits, deletions), ' ');
      if (edits == 0) return std::string(script.rbegin(), script.rend());
      script += came_by_insertion(edits, deletions) ? '+' : '-';
      if (script.back() == '-') --deletions;
    }
  };
  for (std::size_t edits = 0; edits <= kMaxEditDistance; ++edits) {
    reach.emplace_back();
    for (std::size_t deletions = 0; deletions <= edits; ++deletions) {
      auto x = start_of(edits, deletions);
      auto y = x + edits - 2 * deletions;
      for (; x < before.size() && y < after.size() && before[x] == after[y]; ++y) ++x;
      reach.back().push_back(x);
      if (x == before.size() && y == after.size()) return trace_back(edits, deletions);
    }
  }
  return {};
}

std::string edit_script(Lines before, Lines after) {
  const auto shorter = std::min(before.size(), after.size());
  std::size_t head = 0, tail = 0;
  while (head < shorter && before[head] == after[head]) ++head;
  while (head + tail < shorter && before[before.size() - 1 - tail] == after[after.size() - 1 - tail]) ++tail;
  before = before.subspan(head, before.size() - head - tail);
  after = after.subspan(head, after.size() - head - tail);
  const auto middle = before.empty() || after.empty() ? std::nullopt : shortest_edit(before, after);
  return std::string(head, ' ') +
         middle.value_or(std::string(before.size(), '-') + std::string(after.size(), '+')) +
         std::string(tail, ' ');
}

// Changes whose context would touch share a hunk.
std::size_t end_of_hunk(std::string_view script, std::size_t first_change) {
  auto last = first_change;
  for (auto next = last; next != std::string_view::npos && next - last <= 2 * kContext + 1;
       next = script.find_first_not_of(' ', next + 1)) {
    last = next;
  }
  return std::min(last + 1 + kContext, script.size());
}

std::string range(std::size_t first, std::size_t count) {
  return count == 1 ? std::to_string(first + 1) : fmt::format("{},{}", count == 0 ? first : first + 1, count);
}

}  // namespace

std::string unified_hunks(std::string_view before, std::string_view after) {
  const auto old_lines = lines_of(before), new_lines = lines_of(after);
  const auto script = edit_script(old_lines, new_lines);
  std::string hunks;
  std::size_t at = 0, x = 0, y = 0;
  for (auto change = script.find_first_not_of(' '); change != std::string::npos;
       change = script.find_first_not_of(' ', at)) {
    const auto skipped = change - at - std::min(change - at, kContext);
    const auto first_x = x += skipped, first_y = y += skipped;
    std::string body;
    const auto end = end_of_hunk(script, change);
    for (at += skipped; at < end; ++at) {
      const auto line = script[at] == '+' ? new_lines[y] : old_lines[x];
      x += script[at] == '+' ? 0 : 1;
      y += script[at] == '-' ? 0 : 1;
      (body += script[at]) += line;
      if (!line.ends_with('\n')) body += "\n\\ No newline at end of file\n";
    }
    hunks += fmt::format("@@ -{} +{} @@\n{}", range(first_x, x - first_x), range(first_y, y - first_y), body);
  }
  return hunks;
}

}  // namespace weir::launcher
