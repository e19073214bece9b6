#include "cli/run/run_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <cerrno>

#include "base/diagnostics.hpp"
#include "base/file.hpp"
#include "launcher/kernel.hpp"
#include "launcher/overlay/stage.hpp"

namespace weir::cli {
namespace {

bool is_regular_file(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

}  // namespace

RunFiles::RunFiles(const RunRequest& request) : request_(request) {
  if (request.log == "-") throw Failure("stdout is the command's alone; give --log a file, or /dev/stderr");
  if (request.receipt == "-") throw Failure("stdout is the command's alone; give --receipt a file, or /dev/stderr");
  const bool has_overlay = !request.settings.files.overlay.empty();
  auto made = audit::create_run();
  // With a log of its own, a run can do without a home folder to write in.
  run_ = made || has_overlay || !request.log ? std::move(made).value() : audit::Run{audit::new_run_id()};
  try {
    if (has_overlay) lock_ = launcher::lock_stages(run_);
    if (request.log) create(*request.log, "the log");
    if (!request.receipt) return;
    create(*request.receipt, "the receipt");
    receipt_ = launcher::must_open(launcher::open_at(AT_FDCWD, *request.receipt, O_WRONLY | O_APPEND | O_NOCTTY),
                                   "cannot write the receipt " + *request.receipt);
    const auto log = request.log ? launcher::status_of(*request.log) : std::nullopt;
    const auto receipt = launcher::status_at(receipt_.get(), "").value();
    if (log && S_ISREG(log->st_mode) && log->st_dev == receipt.st_dev && log->st_ino == receipt.st_ino) {
      throw Failure("--receipt and --log name the same file; give each its own");
    }
  } catch (const Failure&) {
    tidy();
    throw;
  }
}

void RunFiles::create(const std::string& path, std::string_view what) {
  if (launcher::open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL)) return created_.push_back(path);
  if (errno != EEXIST) launcher::must(-1, fmt::format("cannot write {} {}", what, path));
}

std::vector<policy::NamedFile> RunFiles::guarded(const launcher::Host& host) const {
  const auto& policy = *request_.settings.policy;
  auto files = policy.named_files;
  if (const auto state = audit::state_folder()) files.push_back({*state, true});
  if (request_.receipt && is_regular_file(*request_.receipt)) files.push_back({*request_.receipt, false});
  if (!request_.log) return files;
  files.push_back({*request_.log, true});
  // What earlier rotations left beside it.
  const auto path = launcher::join(host.working_directory, *request_.log);
  const auto rotated = std::string(launcher::name_of(path)) + ".";
  const auto folder = launcher::parent_of(path);
  for (const auto& entry : launcher::entries_at(AT_FDCWD, folder).value_or(std::vector<launcher::FolderEntry>())) {
    if (entry.name.starts_with(rotated)) files.push_back({launcher::join(folder, entry.name), true});
  }
  return files;
}

std::unique_ptr<audit::Log> RunFiles::open_log(const launcher::FilePlan& plan) const {
  auto options = audit::LogOptions::from(request_.settings.policy->audit, request_.log.value_or(run_.log_path()), run_.id);
  const auto resolved = launcher::resolve_path(launcher::join(plan.working_directory, options.path));
  if (request_.log && options.rotate_bytes != 0 && resolved && plan.hidden.contains(resolved->path)) {
    // The file that rotation would start could not be hidden any more.
    if (request_.settings.policy->audit.rotate) diagnostics::warn("the log lies in a folder that the box sees, so it is not rotated");
    options.rotate_bytes = 0;
  }
  auto log = audit::Log::open(options).value();
  if (request_.log && !run_.folder.empty() && is_regular_file(*request_.log)) audit::link_log(run_, *request_.log).value();
  return log;
}

void RunFiles::write_receipt(const RunReport& report) const {
  if (!receipt_) return;
  const bool own_file = is_regular_file(*request_.receipt) && !request_.receipt->starts_with("/dev/");
  if (own_file) launcher::must(::ftruncate(receipt_.get(), 0), "cannot write the receipt " + *request_.receipt);
  const auto written = write_all(receipt_.get(), receipt_of(report));
  if (!written) throw Failure(fmt::format("the receipt {}: {}", *request_.receipt, written.error().message));
}

void RunFiles::tidy() noexcept {
  if (kept_) return;
  for (const auto& path : created_) ::unlink(path.c_str());
  if (run_.folder.empty()) return;
  try {
    launcher::remove_stages(run_);
    ::unlink(run_.log_path().c_str());
    ::rmdir(run_.folder.c_str());
  } catch (const std::exception& failure) {
    diagnostics::warn(failure.what());
  }
}

}  // namespace weir::cli
