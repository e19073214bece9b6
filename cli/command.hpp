#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

// How a subcommand describes itself. Only command.cpp includes CLI11, which is slow to compile.
namespace weir::cli {

constexpr int kExitYes = 0;
constexpr int kExitNo = 1;
constexpr int kExitBadUsage = 2;

struct Option {
  // "-p,--policy" for an option; a name without dashes, such as "FILE", for a positional argument.
  std::string names;
  // Where its value goes: a switch, one value, or one for each time that it is given.
  std::variant<bool*, std::optional<std::string>*, std::vector<std::string>*> target;
  std::string value_name;
  std::string help;
  bool required = false;

  bool takes_value() const { return !std::holds_alternative<bool*>(target); }
  bool is_positional() const { return !names.starts_with('-'); }
};

struct Command {
  std::string name;
  std::string summary;
  std::string examples;
  // The targets must outlive parsing: keep them in a shared_ptr that `run` holds.
  std::vector<Option> options;
  // If set, takes every word from the first that is no option or positional, or from behind "--".
  std::vector<std::string>* trailing_words = nullptr;
  // The help for those words, if they are flags and not a command line.
  std::string trailing_flags_help;
  std::vector<Command> subcommands;
  // Returns the exit code. Empty for a command that only groups subcommands.
  std::function<int()> run;
  // The exit code for bad usage, and for an exception that leaves `run`.
  int failure_code = kExitBadUsage;
  // For other programs to call: left out of the help, the man page and completions.
  bool hidden = false;
};

constexpr std::string_view kPurpose =
    "Runs code that nobody has vetted, with one way out: a gate that denies by default.";

// One for each file of cli/commands/.
std::vector<Command> all_commands();

// Both give null if there is none. `word` is one of the option's names, with its dashes.
const Command* find_command(const std::vector<Command>& commands, std::string_view name);
const Option* find_option(const Command& command, std::string_view word);

// Parses the command line, runs the subcommand that it names and returns the exit code.
int dispatch(const std::vector<Command>& commands, int argc, char** argv);

}  // namespace weir::cli
