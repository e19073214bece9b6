#include <fmt/core.h>

#include <map>

#include "app/control/control_socket.hpp"
#include "app/control/find_gate.hpp"
#include "base/diagnostics.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"

namespace weir::cli {
namespace {

struct CtlOptions {
  std::optional<std::string> control;
  std::optional<std::string> run;
  std::optional<std::string> subject;
  std::vector<std::string> rules;
  std::map<std::string, std::optional<std::string>> values;  // by their key in the request
  bool json = false;
};

std::string request_for(const CtlOptions& options, const std::string& action) {
  app::ControlRequest request{action,
                              options.subject.value_or(options.rules.empty() ? "" : options.rules.front())};
  for (std::size_t index = 1; index < options.rules.size(); ++index)
    request.options.emplace_back("rule", options.rules[index]);
  for (const auto& [key, value] : options.values) {
    if (value) request.options.emplace_back(key, *value);
  }
  if (options.json) request.options.emplace_back("json", "");
  return request.to_text().value();
}

void tell_of_silence() {
  diagnostics::info("no answer yet; if the run is suspended, it will carry this out when it goes on");
}

int control_gate(const CtlOptions& options, const std::string& action) {
  const auto request = request_for(options, action);
  const auto gate = app::connect_to_gate(app::find_control_socket(options.control, options.run)).value();
  const auto answer = app::ask_gate(gate, request, action == "reload" ? nullptr : tell_of_silence);
  if (!answer && answer.error().code != app::kUnhealthy) {
    diagnostics::error(answer.error().message);
    return kExitNo;
  }
  if (answer && answer->empty()) return kExitYes;
  for (const auto line : split(answer ? *answer : answer.error().message, '\n'))
    fmt::print("{}\n", printable(line));
  return answer ? kExitYes : kExitNo;
}

}  // namespace

Command ctl_command() {
  const auto options = std::make_shared<CtlOptions>();
  const std::vector<Option> where = {
      {"--control", &options->control, "SOCKET",
       "The socket of \"weir serve\" (default $WEIR_CONTROL, else the one live run)"},
      {"--run", &options->run, "RUN", "A live \"weir run\", by its id"}};
  Command command{.name = "ctl",
                  .summary = "Control a live gate",
                  .examples =
                      "  weir ctl allow example.com --ttl 10m\n  weir ctl approve 3\n  weir ctl reload\n"
                      "  weir ctl --control /run/weir/control.sock quarantine build",
                  .options = where};
  const auto add = [&](const std::string& action, const std::string& example, const std::string& summary,
                       const std::vector<Option>& more = {}) {
    Command sub{.name = action,
                .summary = summary,
                .examples = "  weir ctl " + action + (example.empty() ? "" : " " + example),
                .options = where,
                .run = [options, action] { return control_gate(*options, action); }};
    sub.options.insert(sub.options.end(), more.begin(), more.end());
    command.subcommands.push_back(std::move(sub));
  };
  const auto subject = [&](const std::string& name, const std::string& help) {
    return Option{name, &options->subject, "", help, true};
  };
  const auto value = [&](const std::string& key, const std::string& name, const std::string& help) {
    return Option{"--" + key, &options->values[key], name, help};
  };
  const auto question = subject("ID", "As \"weir ctl pending\" shows it");
  const auto named =
      Option{"CLIENT", &options->subject, "", "As the log names it; leave it out for a run or a sidecar"};
  const auto client = value("client", "CLIENT", "Only for this client of \"weir serve\"");
  const std::vector<Option> rule_options = {
      {"RULE", &options->rules, "", "As for --allow, but no list", true},
      value("ttl", "DURATION", "Remove it after this long"),
      client};

  add("status", "", "Show the policy in force, the log's state and who is shut out");
  add("connections", "", "List the tunnels and requests under way");
  add("pending", "--json", "List the questions that are waiting for an answer",
      {{"--json", &options->json, "", "One JSON object a line"}});
  add("approve", "3 --for always --rule 'GET example.com'", "Let the requests that wait for a question go on",
      {question, value("for", "SCOPE", "once, run (default) or always"),
       value("rule", "RULE", "Allow this, in place of the question's default rule")});
  add("reject", "3 --why 'use the mirror'", "Refuse the requests that wait for a question",
      {question, value("why", "TEXT", "Tell the client this in the 403")});
  add("allow", "example.com --ttl 10m", "Add an allow rule, which outlasts a reload", rule_options);
  add("deny", "example.com", "Add a deny rule, and cut what it denies", rule_options);
  add("rules", "", "List the rules that were added or approved");
  add("remove", "example.com", "Remove a rule that was added or approved",
      {subject("RULE", "As \"weir ctl rules\" shows it"), client});
  add("publish", "8080:3000", "Offer a port of the box on the host's 127.0.0.1",
      {subject("PORT", "[HOSTPORT:]PORT")});
  add("reload", "", "Read the policy again, and cut what it now denies");
  add("quarantine", "build", "Cut a client's connections and refuse it until it is released", {named});
  add("release", "build", "End a client's quarantine", {named});
  add("revoke", "TOKEN_ID", "Refuse a token from now on, and cut its connections",
      {subject("TOKEN_ID", "As the log names it")});
  return command;
}

}  // namespace weir::cli
