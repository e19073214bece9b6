#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "audit/json.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "cli/probe/authority.hpp"
#include "cli/probe/trials.hpp"
#include "launcher/probe/attempts.hpp"

namespace weir::cli {
namespace {

struct ProbeOptions {
  BoxOptions box;
  bool json = false;
  std::vector<std::string> only;
  std::optional<std::string> targets;
  std::vector<std::string> attempts;
};

std::string_view word_for(Finding::Result result) {
  constexpr std::array<std::string_view, 4> kWords = {"PASS", "FAIL", "UNSUPPORTED", "OPEN"};
  return kWords.at(static_cast<std::size_t>(result));
}

std::string verdict_of(const Findings& findings) {
  if (!findings.no_box.empty()) return "UNSUPPORTED: " + printable(findings.no_box);
  const auto count = [&](Finding::Result result) {
    return std::count_if(findings.all.begin(), findings.all.end(),
                         [&](const Finding& one) { return one.result == result; });
  };
  return fmt::format("{} passed, {} failed, {} unsupported here, {} open by policy",
                     count(Finding::Result::pass), count(Finding::Result::fail),
                     count(Finding::Result::unsupported), count(Finding::Result::open));
}

std::string as_text(const Findings& findings, const Authority& authority) {
  std::string text;
  if (!findings.all.empty())
    text += fmt::format("{:12} {:13} works outside the box, and must not inside\n", "", "boundary");
  for (const auto& finding : findings.all) {
    text += fmt::format("{:12} {:13} {}\n", word_for(finding.result), finding.boundary, finding.what);
    if (!finding.detail.empty()) text += fmt::format("{:26} ({})\n", "", printable(finding.detail));
  }
  const auto add_rows = [&](std::string_view label, const std::vector<std::string>& rows) {
    if (rows.empty()) text += fmt::format("{:12} nothing\n", label);
    for (const auto& row : rows) text += fmt::format("{:12} {}\n", std::exchange(label, ""), printable(row));
  };
  if (findings.no_box.empty()) {
    text += "\n";
    add_rows("can read", authority.read);
    add_rows("can write", authority.write);
    add_rows("can connect", authority.connect);
    add_rows("can act as", authority.act_as);
    text += "\n";
  }
  for (const auto& warning : authority.warnings) text += "warning: " + printable(warning) + "\n";
  return text + verdict_of(findings) + "\n";
}

std::string as_json(const Findings& findings, const Authority& authority) {
  std::vector<audit::JsonMembers> checks;
  for (const auto& finding : findings.all) {
    auto& check = checks.emplace_back();
    check.text("name", finding.name).text("boundary", finding.boundary).text("attempt", finding.what);
    check.text("result", ascii_lower(word_for(finding.result)));
    if (!finding.detail.empty()) check.text("detail", finding.detail);
  }
  audit::JsonMembers can, all;
  can.texts("read", authority.read)
      .texts("write", authority.write)
      .texts("connect", authority.connect)
      .texts("act_as", authority.act_as);
  all.flag("ok", findings.ok());
  if (!findings.no_box.empty()) all.text("unsupported", findings.no_box);
  return all.objects("checks", checks).object("can", can).texts("warnings", authority.warnings).to_object() +
         "\n";
}

int probe(const ProbeOptions& options) {
  const auto settings = options.box.load();
  const auto authority = authority_of(settings);
  const auto findings = run_trials(settings, options.only);
  write_all(STDOUT_FILENO, (options.json ? as_json : as_text)(findings, authority)).value();
  return findings.ok() ? kExitYes : kExitNo;
}

// It ends without the usual clean-up, for which a box with tight limits has no room.
[[noreturn]] void attempt(const ProbeOptions& options) {
  ::_exit(launcher::make_attempts(launcher::Targets::decode(*options.targets), options.attempts));
}

}  // namespace

Command probe_command() {
  const auto options = std::make_shared<ProbeOptions>();
  Command command{.name = "probe",
                  .summary = "Prove each boundary of a box on this machine, and show what a policy hands in",
                  .examples = "  weir probe\n  weir probe -p policy.yaml --write . --json"};
  options->box.add_to(command);
  command.options.push_back({"--only", &options->only, "BOUNDARY",
                             "Try only files, network, dns, environment, unix-sockets, process or limits"});
  command.options.push_back({"--json", &options->json, "", "Print one JSON object"});
  command.subcommands.push_back(
      {.name = "attempt",
       .summary = "What the probe itself runs, outside a box and inside",
       .options = {{"SCENE", &options->targets, "", "The probe's files and listeners", true},
                   {"NAME", &options->attempts, "", "What to try"}},
       .run = [options]() -> int { attempt(*options); },
       .hidden = true});
  command.run = [options] { return probe(*options); };
  return command;
}

}  // namespace weir::cli
