#include "policy/file/draft.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "policy/file/yaml.hpp"

namespace weir::policy {
namespace {

constexpr std::size_t kCommentColumn = 44;

void add_line(std::string& out, std::string_view text, std::string_view comment = {}) {
  out += text;
  if (!comment.empty()) {
    if (!trim(text).empty()) out.append(kCommentColumn - std::min(text.size(), kCommentColumn - 2), ' ');
    // Open brackets count towards the reader's limit wherever they stand.
    auto safe = printable(comment);
    std::replace(safe.begin(), safe.end(), '{', '(');
    std::replace(safe.begin(), safe.end(), '}', ')');
    if (std::count(safe.begin(), safe.end(), '[') != std::count(safe.begin(), safe.end(), ']'))
      std::erase(safe, '[');
    out.append("# ").append(safe);
  }
  out += '\n';
}

std::string flow_list(const std::vector<std::string>& items) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + yaml::quoted(item);
  return "[" + text + "]";
}

void add_items(std::string& out, const std::string& indent, const std::vector<Draft::Entry>& entries) {
  for (const auto& entry : entries) {
    const bool long_form =
        !entry.addresses.empty() || !entry.except.empty() || !entry.query.empty() || !entry.content.empty();
    const auto item = entry.rule.empty() ? "" : (long_form ? "- rule: " : "- ") + yaml::quoted(entry.rule);
    add_line(out, indent + item, entry.comment);
    if (!entry.addresses.empty()) add_line(out, indent + "  addresses: " + flow_list(entry.addresses));
    if (!entry.except.empty()) add_line(out, indent + "  except: " + flow_list(entry.except));
    if (!entry.query.empty()) add_line(out, indent + "  query: " + flow_list(entry.query));
    if (!entry.content.empty()) add_line(out, indent + "  " + entry.content);
  }
}

void add_rules(std::string& out, const std::string& indent, std::string_view key,
               const std::vector<Draft::Entry>& entries) {
  const bool empty =
      std::all_of(entries.begin(), entries.end(), [](const auto& entry) { return entry.rule.empty(); });
  add_line(out, fmt::format("{}{}:{}", indent, key, empty ? " []" : ""));
  add_items(out, indent + "  ", entries);
}

void add_level(std::string& out, const std::string& indent, const Draft::Level& level) {
  add_line(out, indent + "network:");
  if (level.mode) add_line(out, fmt::format("{}  mode: {}", indent, to_string(*level.mode)));
  add_rules(out, indent + "  ", "allow", level.allow);
  if (!level.deny.empty()) add_rules(out, indent + "  ", "deny", level.deny);
}

}  // namespace

std::string Draft::Entry::on_one_line() const {
  if (query.empty() && content.empty()) return rule;
  return fmt::format("{{rule: {}{}{}}}", yaml::quoted(rule),
                     query.empty() ? "" : ", query: " + flow_list(query),
                     content.empty() ? "" : ", " + content);
}

std::string Draft::to_items(const std::vector<Entry>& entries) {
  std::string out;
  add_items(out, "", entries);
  return out;
}

std::string Draft::to_yaml() const {
  std::string out;
  for (const auto& line : preface) add_line(out, {}, line);
  add_line(out, "version: 1");
  add_level(out, "", top);

  std::string paths;
  for (const auto& [key, list] :
       {std::pair{"read", &files.read}, {"write", &files.write}, {"hide", &files.hide}}) {
    if (!list->empty()) add_line(paths, fmt::format("  {}: {}", key, flow_list(*list)));
  }
  if (!paths.empty()) out += "files:\n" + paths;
  if (!mcp.empty()) add_line(out, "mcp: " + mcp);

  if (!clients.empty()) add_line(out, "clients:");
  for (const auto& client : clients) {
    add_line(out, "  " + yaml::quoted(client.name) + ":", client.comment);
    add_level(out, "    ", client);
  }
  if (!notes.empty()) out += '\n';
  for (const auto& line : notes) add_line(out, {}, line);
  return out;
}

}  // namespace weir::policy
