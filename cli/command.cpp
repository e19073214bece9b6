#include "cli/command.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/diagnostics.hpp"
#include "base/phrases.hpp"
#include "base/text.hpp"
#include "base/version.hpp"

namespace weir::cli {
namespace {

// CLI11 reads a word in square brackets as a list, and "[::1]" is none. No argument can hold this
// character, so it can mark such a word's end.
constexpr char kGuard = '\0';

CLI::Option* add_target(CLI::App& app, const Option& option) {
  if (auto* const* flag = std::get_if<bool*>(&option.target)) {
    return app.add_flag_callback(option.names, [target = *flag] { *target = true; }, option.help);
  }
  auto* const* list = std::get_if<std::vector<std::string>*>(&option.target);
  const auto store = [target = option.target](CLI::results_t values) {
    for (auto& value : values) std::erase(value, kGuard);
    if (auto* const* many = std::get_if<std::vector<std::string>*>(&target)) {
      **many = values;
    } else {
      *std::get<std::optional<std::string>*>(target) = values.back();
    }
    return true;
  };
  auto* added = app.add_option(option.names, store, option.help)->type_name(option.value_name);
  if (list == nullptr) return added;
  added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  return option.is_positional() ? added->expected(0, -1)->allow_extra_args() : added;
}

// As `weir agent NAME` does, so that the trailing words are only arguments.
bool names_a_program(const Command& command) {
  return command.trailing_words != nullptr && std::ranges::any_of(command.options, &Option::is_positional);
}

void describe(CLI::App& parent, const Command& command) {
  auto& app = *parent.add_subcommand(command.name, command.summary);
  if (command.hidden) app.group("");
  if (!command.examples.empty()) app.footer("Examples:\n" + command.examples);
  for (const auto& option : command.options) add_target(app, option)->required(option.required);
  // For the help alone: the words never get as far as CLI11.
  if (!command.trailing_flags_help.empty()) {
    app.add_option("FLAGS", command.trailing_flags_help);
  } else if (names_a_program(command)) {
    app.add_option("ARGS", "The program's own arguments, behind --");
  } else if (command.trailing_words != nullptr) {
    app.add_option("COMMAND", "The program and its arguments, best behind --");
  }
  for (const auto& subcommand : command.subcommands) describe(app, subcommand);
  app.require_subcommand(command.run ? 0 : 1, 1);
}

// Takes the other program's words away before CLI11 can read any of them as weir's options.
void move_trailing_words(const Command& command, std::vector<std::string>& words) {
  std::size_t at = 1;
  auto positionals = std::ranges::count_if(command.options, &Option::is_positional);
  while (at < words.size() && words[at] != "--" && (words[at].starts_with('-') || positionals-- > 0)) {
    const auto* option = find_option(command, words[at]);
    at += option != nullptr && option->takes_value() ? 2 : 1;
  }
  if (at >= words.size()) return;
  const auto first = words.begin() + static_cast<std::ptrdiff_t>(at);
  command.trailing_words->assign(*first == "--" ? first + 1 : first, words.end());
  words.erase(first, words.end());
}

std::string unknown_command(const std::vector<Command>& commands, std::string_view word) {
  std::vector<std::string_view> names;
  for (const auto& command : commands) {
    if (!command.hidden) names.push_back(command.name);
  }
  return "unknown command \"" + excerpt(word) + "\"; " + suggest(word, names);
}

}  // namespace

const Command* find_command(const std::vector<Command>& commands, std::string_view name) {
  const auto found = std::ranges::find(commands, name, &Command::name);
  return found == commands.end() ? nullptr : &*found;
}

const Option* find_option(const Command& command, std::string_view word) {
  const auto found = std::ranges::find_if(command.options, [&](const Option& option) {
    return !option.is_positional() && std::ranges::count(split(option.names, ','), word) > 0;
  });
  return found == command.options.end() ? nullptr : &*found;
}

int dispatch(const std::vector<Command>& commands, int argc, char** argv) {
  std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  if (!words.empty() && words.front() == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  const Command* chosen = words.empty() ? nullptr : find_command(commands, words.front());
  const int failure_code = chosen != nullptr ? chosen->failure_code : kExitBadUsage;
  if (chosen == nullptr && !words.empty() && !words.front().starts_with('-')) {
    diagnostics::error(unknown_command(commands, words.front()));
    return kExitBadUsage;
  }

  CLI::App app(std::string(kPurpose), "weir");
  if (chosen == nullptr) {
    app.footer(
        "Examples:\n  weir agent claude\n  weir run --allow example.com -- curl https://example.com/\n  weir "
        "log --denied\n"
        "  weir run --help");
  }
  app.set_version_flag("--version", "weir " + std::string(version()));
  app.require_subcommand(1);
  for (const auto& command : commands) {
    if (chosen == nullptr || chosen == &command) describe(app, command);
  }
  if (chosen != nullptr && chosen->trailing_words != nullptr) move_trailing_words(*chosen, words);

  try {
    for (auto& word : words) {
      if (word.ends_with(']')) word += kGuard;
    }
    std::reverse(words.begin(), words.end());
    app.parse(words);
    if (chosen == nullptr) throw CLI::RequiredError("A command");
    for (const auto* level = app.get_subcommands().front(); !level->get_subcommands().empty();) {
      level = level->get_subcommands().front();
      chosen = find_command(chosen->subcommands, level->get_name());
    }
    return chosen->run();
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const auto help = chosen != nullptr ? "weir " + chosen->name + " --help" : "weir --help";
    const auto* advice =
        chosen != nullptr && names_a_program(*chosen) ? "\nthe program's own flags go behind --" : "";
    diagnostics::error(std::string(error.what()) + "; see \"" + help + "\"" + advice);
  } catch (const std::exception& error) {
    diagnostics::error(error.what());
  }
  return failure_code;
}

}  // namespace weir::cli
