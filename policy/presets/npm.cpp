#include <fmt/core.h>
#include <unistd.h>

#include <map>

#include "base/phrases.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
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

}  // namespace

Result<Registries> npm_registries() {
  Registries registries;
  NpmSettings settings;
  add_environment(settings);
  settings.try_emplace("userconfig", environment_variable("HOME") + "/.npmrc");
  for (const auto* key : {"userconfig", "globalconfig"}) {
    if (const auto text = registries.read(settings[key])) add_npmrc(settings, *text);
  }
  // Only npm knows its global file and its default. Starting it takes a few tenths of a second.
  if (!settings.contains("registry")) {
    const auto answer = ask_tool({"npm", "config", "get", "registry", "--no-update-notifier"});
    if (!answer)
      return Error{"no registry is configured, and npm did not name one; write registry=URL in ~/.npmrc"};
    settings["registry"] = trim(*answer);
  }
  for (const auto& [key, value] : settings) {
    if (key != "registry" && !(key.starts_with('@') && key.ends_with(":registry"))) continue;
    const auto url = url_without_credentials(value);
    if (!url) {
      return Error{fmt::format("cannot use npm's \"{0}\": {1}; write {0}=URL in ~/.npmrc", excerpt(key),
                               url.error().message)};
    }
    registries.urls.push_back(*url);
    registries.variables.push_back({std::string(kVariablePrefix) + key, url->to_string()});
  }
  return registries;
}

}  // namespace weir::policy
