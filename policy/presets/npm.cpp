#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <map>

#include "base/phrases.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "policy/file/cached_result.hpp"
#include "policy/presets/registries.hpp"

namespace weir::policy {
namespace {

constexpr std::string_view kVariablePrefix = "npm_config_";

// The first value that is given for a key stays.
using NpmSettings = std::map<std::string, std::string, std::less<>>;

void add_environment(NpmSettings& settings) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const auto name = ascii_lower(variable.substr(0, variable.find('=')));
    if (!name.starts_with(kVariablePrefix) || name.size() + 1 >= variable.size()) continue;
    settings[name.substr(kVariablePrefix.size())] = variable.substr(name.size() + 1);
  }
}

// Without its quotes or its comment, and with each ${NAME} replaced.
std::string value_of(std::string_view text) {
  const bool quoted = text.size() > 1 && (text[0] == '"' || text[0] == '\'') && text.back() == text[0];
  text = quoted ? text.substr(1, text.size() - 2) : trim(text.substr(0, text.find_first_of(";#")));
  std::string value;
  for (std::size_t open = 0; (open = text.find("${")) != npos && text.find('}', open) != npos;) {
    const auto close = text.find('}', open);
    value.append(text.substr(0, open)) +=
        environment_variable(std::string(text.substr(open + 2, close - open - 2)).c_str());
    text.remove_prefix(close + 1);
  }
  return value.append(text);
}

void add_npmrc(NpmSettings& settings, std::string_view text) {
  NpmSettings found;
  while (!text.empty()) {
    const auto line = trim(take_line(text));
    if (line.starts_with('[')) break;  // npm's own keys stand before any section
    const auto equals = line.find('=');
    if (equals != npos)
      found[std::string(trim(line.substr(0, equals)))] = value_of(trim(line.substr(equals + 1)));
  }
  settings.merge(found);
}

void add_npmrc_at(NpmSettings& settings, Registries& registries, const std::string& path) {
  if (const auto text = registries.read(path)) add_npmrc(settings, *text);
}

// Two folders above the real place of a program, such as the prefix of PREFIX/bin/node.
std::string folder_above(const std::string& program) {
  const auto found = find_tool(program);
  std::error_code error;
  return found ? std::filesystem::canonical(*found, error).parent_path().parent_path().string() : "";
}

// As npm finds it, without the few tenths of a second that starting npm takes. A distribution moves the file
// by a setting in npm's own folder.
std::string global_npmrc(NpmSettings settings) {
  Registries unnoted;
  if (const auto own = folder_above("npm"); !own.empty()) add_npmrc_at(settings, unnoted, own + "/npmrc");
  if (settings.contains("globalconfig")) return settings["globalconfig"];
  const auto prefix = settings.contains("prefix") ? settings["prefix"] : folder_above("node");
  return prefix.empty() ? "" : prefix + "/etc/npmrc";
}

// It holds while npm, its files and its variables stay as they are.
CachedResult cached_answer(const std::string& npm, const NpmSettings& settings,
                           std::vector<std::string> files) {
  files.push_back(npm);
  if (const auto own = folder_above("npm") + "/npmrc"; ::access(own.c_str(), F_OK) == 0) files.push_back(own);
  auto facts = fmt::format("{}\n{}\n{}\n", global_npmrc(settings), environment_variable("PREFIX"),
                           environment_variable("DESTDIR"));
  for (const auto& [key, value] : settings) facts += fmt::format("{}={}\n", key, value);
  return {"npm", npm, files, facts};
}

// Only npm knows its default. Since version 7 it answers for several keys, as KEY=VALUE lines.
void add_answer_of_npm(NpmSettings& settings, Registries& registries) {
  constexpr std::size_t kLongestAnswer = 8192;
  const auto npm = find_tool("npm");
  if (!npm) return;
  const auto cached = cached_answer(*npm, settings, registries.configuration);
  const auto kept = cached.read(kLongestAnswer);
  const auto answer =
      kept ? kept : ask_tool({"npm", "config", "get", "registry", "globalconfig", "--no-update-notifier"});
  if (!answer) return;
  NpmSettings told;
  add_npmrc(told, answer->starts_with("registry=") ? *answer : "registry=" + *answer);
  // If they differ, as behind a version manager's shim, the answer depends on files that weir does not know.
  if (!kept && told["globalconfig"] == global_npmrc(settings)) cached.keep(*answer);
  settings["registry"] = told["registry"];
  add_npmrc_at(settings, registries, told["globalconfig"]);
}

bool names_registry(std::string_view key) {
  return key == "registry" || (key.starts_with('@') && key.ends_with(":registry"));
}

// A switch such as ignore-scripts can hold no secret and no path of the host's. With always-auth, yarn would
// insist on the token that stays outside.
bool is_harmless_npm_setting(std::string_view key, std::string_view value) {
  if (key.find_first_not_of("abcdefghijklmnopqrstuvwxyz-") != npos || key == "always-auth") return false;
  return value == "true" || value == "false" || (key.ends_with("-release-age") && parse_decimal(value));
}

}  // namespace

Result<Registries> npm_registries() {
  Registries registries;
  NpmSettings from_variables;
  add_environment(from_variables);
  auto settings = from_variables;
  settings.try_emplace("userconfig", environment_variable("HOME") + "/.npmrc");
  add_npmrc_at(settings, registries, settings["userconfig"]);
  add_npmrc_at(settings, registries, global_npmrc(settings));
  const bool uses_default = !settings.contains("registry");
  if (uses_default) add_answer_of_npm(settings, registries);
  if (!settings.contains("registry"))
    return Error{"no registry is configured, and npm did not name one; write registry=URL in ~/.npmrc",
                 find_tool("npm") ? 0 : ENOENT};

  // A file, because a shell drops a variable named npm_config_@acme:registry, and pnpm reads none.
  std::string npmrc;
  for (const auto& [key, value] : settings) {
    const bool is_variable = from_variables.contains(key);
    if (!is_variable && is_harmless_npm_setting(key, value)) npmrc += fmt::format("{}={}\n", key, value);
    if (!names_registry(key)) continue;
    const auto url = url_without_credentials(value);
    if (!url) {
      return Error{fmt::format("cannot use npm's \"{0}\": {1}; write {0}=URL in ~/.npmrc", excerpt(key),
                               url.error().message)};
    }
    registries.urls.push_back(*url);
    // yarn has a name of its own for the public registry, and writes it into every lockfile.
    if (key == "registry" && uses_default)
      registries.urls.push_back(Url::parse("https://registry.yarnpkg.com/").value());
    npmrc += fmt::format("{}={}\n", key, url->to_string());
    // A variable overrides a project's .npmrc, so the box has one only where the host has.
    if (is_variable) registries.variables.push_back({std::string(kVariablePrefix) + key, url->to_string()});
  }
  registries.files.push_back({"~/.npmrc", std::move(npmrc)});
  return registries;
}

}  // namespace weir::policy
