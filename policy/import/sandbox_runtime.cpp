#include <fmt/core.h>

#include <algorithm>

#include "base/phrases.hpp"
#include "base/text_file.hpp"
#include "policy/import/translation.hpp"

namespace weir::policy {
namespace {

using yaml::Node;

constexpr Dialect kSandboxRuntime{
    .tool = "sandbox-runtime", .wildcard = "*.", .becomes = "*.", .lone_star = true};

void import_network(Translation& out, const Node& network) {
  out.warn_of_other_keys(network, {"allowedDomains", "deniedDomains"});
  auto& top = out.draft.top;
  for (const auto& host : out.hosts(network, "allowedDomains", kSandboxRuntime, Rule::Effect::allow))
    top.allow.push_back(host.as_allow());
  for (const auto& host : out.hosts(network, "deniedDomains", kSandboxRuntime, Rule::Effect::deny)) {
    top.deny.push_back(*host.as_deny());
    // There "*" is any host; here it is any name.
    if (host.pattern.kind() != HostPattern::Kind::any_name) continue;
    for (const auto* range : {"0.0.0.0/0", "[::]/0"})
      top.deny.push_back({fmt::format("{}:{}", range, host.ports)});
  }
}

std::vector<std::string> read_paths(Translation& out, const Node& filesystem, std::string_view key) {
  std::vector<std::string> paths;
  const auto* list = filesystem.find(key);
  for (const auto& item : list != nullptr ? list->items() : std::span<const Node>()) {
    std::string_view path = item.string();
    if (path.ends_with("/**")) path.remove_suffix(3);
    if (path.empty() || path.find_first_of("*?[") != std::string_view::npos) {
      out.warn(item, fmt::format("\"{}\" in {} is left out: a path here has no wildcards, so name each file",
                                 excerpt(item.text), key));
    } else {
      paths.emplace_back(path);
    }
  }
  return paths;
}

// By their text alone.
bool is_within(std::string_view path, std::string_view folder) {
  const auto components = [](std::string_view text) {
    auto words = split_words(text, "/");
    std::erase(words, ".");
    if (!text.starts_with('~')) words.insert(words.begin(), text.starts_with('/') ? "/" : ".");
    return words;
  };
  const auto inner = components(path);
  const auto outer = components(folder);
  return std::mismatch(outer.begin(), outer.end(), inner.begin(), inner.end()).first == outer.end();
}

void import_filesystem(Translation& out, const Node& filesystem) {
  out.warn_of_other_keys(filesystem, {"allowRead", "denyRead", "allowWrite", "denyWrite"});
  auto& files = out.draft.files;
  files.read = read_paths(out, filesystem, "allowRead");
  files.hide = read_paths(out, filesystem, "denyRead");
  files.write = read_paths(out, filesystem, "allowWrite");
  for (const auto& path : read_paths(out, filesystem, "denyWrite")) {
    std::erase_if(files.write, [&](const std::string& writable) { return is_within(writable, path); });
    const auto holds_it = [&](const std::string& folder) { return is_within(path, folder); };
    if (std::any_of(files.hide.begin(), files.hide.end(), holds_it)) continue;
    // Elsewhere, listing it would grant a read and forbid nothing.
    const bool needed = std::any_of(files.write.begin(), files.write.end(), holds_it);
    if (needed) files.read.push_back(path);
    out.warn(
        *filesystem.find("denyWrite"),
        fmt::format(
            "\"{}\" in denyWrite {}", excerpt(path),
            needed ? "is now under files.read, which keeps it read-only; unlike there, it must exist"
                   : "is left out, as no writable path holds it; if one does, list it under files.read"));
  }
}

}  // namespace

void import_sandbox_runtime(Translation& out, std::string_view text, std::string_view name) {
  const auto root = yaml::parse(text, name);
  // Claude Code's settings hold the same keys one level down.
  const auto* nested = root.find("sandbox");
  const auto& settings = nested != nullptr ? *nested : root;
  const auto* network = settings.find("network");
  const auto* filesystem = settings.find("filesystem");
  if (network == nullptr && filesystem == nullptr) {
    settings.fail(R"(there is no "network" or "filesystem" here; are these sandbox-runtime's settings?)");
  }
  if (nested != nullptr) out.warn_of_other_keys(root, {"sandbox", "$schema"});
  out.warn_of_other_keys(settings, {"network", "filesystem", "enabled", "$schema"});
  if (network != nullptr) import_network(out, *network);
  if (filesystem != nullptr) import_filesystem(out, *filesystem);
  out.warn(settings,
           "sandbox-runtime allows reads everywhere by default; a box reads only the system, the working "
           "directory and what files.read grants");
  out.warn(
      settings,
      "sandbox-runtime lets an allowed name lead to private addresses; here its rule needs \"addresses\"");
}

}  // namespace weir::policy
