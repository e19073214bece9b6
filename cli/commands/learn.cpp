#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "base/diagnostics.hpp"
#include "base/fd.hpp"
#include "base/file.hpp"
#include "cli/command.hpp"
#include "logtools/learn/merger.hpp"
#include "logtools/learn/proposal.hpp"
#include "logtools/query/wording.hpp"
#include "logtools/reader/reader.hpp"
#include "policy/file/yaml.hpp"

namespace weir::cli {
namespace {

struct LearnOptions {
  std::vector<std::string> logs;
  logtools::ProposalOptions proposal;
  std::optional<std::string> into;
  bool dry_run = false;
};

// By renaming, so that neither a full disk nor a gate that watches the file meets half a policy.
void replace_policy_file(const std::string& name, std::string_view text) {
  std::error_code unresolved;
  const auto path = std::filesystem::canonical(name, unresolved).string();
  struct stat old{};
  auto next = path + ".XXXXXX";
  const bool may_write = ::stat(path.c_str(), &old) == 0 && ::access(path.c_str(), W_OK) == 0;
  const Fd file(may_write ? ::mkostemp(next.data(), O_CLOEXEC) : -1);
  if (file && ::fchown(file.get(), old.st_uid, old.st_gid) == 0 && ::fchmod(file.get(), old.st_mode) == 0 &&
      write_all(file.get(), text) && ::fsync(file.get()) == 0 && ::rename(next.c_str(), path.c_str()) == 0)
    return;
  const auto error = errno_error("cannot replace " + name);
  if (file) ::unlink(next.c_str());
  throw Failure(error.message + "; --dry-run prints the merged policy");
}

int merge_into(const std::string& path, const LearnOptions& options) {
  logtools::Merger merger(path, read_file(path, policy::yaml::kMaxBytes).value(), options.proposal);
  const auto add = [&](const logtools::Entry& entry) { merger.add(entry); };
  const auto read = logtools::read_records(logtools::find_sources(options.logs).value(), add).value();
  if (read.verification.status() == logtools::Verification::Status::altered && !options.dry_run) {
    throw Failure("the log was altered, so a rule may rest on a forged record, and " + path +
                  " is unchanged; --dry-run prints the merged policy");
  }
  const auto merged = merger.merge();
  for (const auto& warning : merged.warnings) diagnostics::warn(warning);
  if (options.dry_run) {
    write_all(STDOUT_FILENO, merged.text).value();
  } else if (merged.added.empty()) {
    diagnostics::info("there is no rule to add to " + path);
  } else {
    replace_policy_file(path, merged.text);
    auto message = "added " + logtools::counted(merged.added.size(), "rule") + " to " + path + ":";
    for (const auto& rule : merged.added) message.append("\n").append(rule);
    diagnostics::info(message);
  }
  return kExitYes;
}

int run(const LearnOptions& options) {
  if (options.into) return merge_into(*options.into, options);
  logtools::Traffic traffic;
  const auto add = [&](const logtools::Entry& entry) { traffic.add(entry); };
  const auto read = logtools::read_records(logtools::find_sources(options.logs).value(), add).value();
  auto proposal = options.proposal;
  proposal.is_log_altered = read.verification.status() == logtools::Verification::Status::altered;
  write_all(STDOUT_FILENO, logtools::propose_policy(traffic, proposal)).value();
  if (traffic.decisions() == 0) diagnostics::warn("the log shows no traffic, so this policy allows nothing");
  if (traffic.dropped_passes() > 0)
    diagnostics::warn("the log has too many destinations; the policy covers only the first");
  return kExitYes;
}

}  // namespace

Command learn_command() {
  const auto options = std::make_shared<LearnOptions>();
  return {
      .name = "learn",
      .summary = "Print a tight policy for the traffic that passed in a log",
      .examples =
          "  weir run --mode observe --log build.jsonl -- make\n"
          "  weir learn build.jsonl > policy.yaml\n"
          "  weir run -p policy.yaml -- make\n"
          "  weir learn --into policy.yaml later.jsonl",
      .options = {{"--private", &options->proposal.private_addresses, "",
                   "Also open the private addresses that were reached"},
                  {"--into", &options->into, "FILE",
                   "Add the rules that this policy lacks to it, and keep the rest as it is"},
                  {"--dry-run", &options->dry_run, "",
                   "With --into, print the merged policy and leave the file alone"},
                  {"LOG", &options->logs, "",
                   "A file, folder or run, or - for stdin (default: the last run)"}},
      .run = [options] { return run(*options); },
  };
}

}  // namespace weir::cli
