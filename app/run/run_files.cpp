#include "app/run/run_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <set>

#include "app/review/continuation.hpp"
#include "app/run/host_commands.hpp"
#include "base/diagnostics.hpp"
#include "base/file.hpp"
#include "base/kernel.hpp"
#include "launcher/overlay/stage.hpp"
#include "policy/presets/registries.hpp"
#include "policy/profiles/profiles.hpp"

namespace weir::app {
namespace {

// Each costs a system call at every start, so a run that grants nothing looks back less far.
constexpr std::size_t kEarlierLogsWithGrants = 2000, kEarlierLogs = 20;

bool is_regular_file(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

// Not a name such as /dev/stderr, which stands for another file in each process.
bool is_own_file(const std::string& path) {
  const bool names_stream =
      path.starts_with("/dev/std") || path.starts_with("/dev/fd/") || path.starts_with("/proc/");
  return !names_stream && is_regular_file(path);
}

// Those that --log put outside the state folder.
std::set<std::string> earlier_logs(const policy::FileSettings& grants) {
  std::set<std::string> paths;
  const auto runs = audit::list_runs();
  if (!runs) return paths;
  const bool granted = !grants.read.empty() || !grants.write.empty() || !grants.overlay.empty();
  const auto count = std::min(runs->size(), granted ? kEarlierLogsWithGrants : kEarlierLogs);
  for (auto index = runs->size() - count; index < runs->size(); ++index) {
    const auto path = link_target(AT_FDCWD, runs->at(index).log_path());
    if (path && is_own_file(*path)) paths.insert(*path);
  }
  return paths;
}

// The log that `path` was rotated from, by weir (LOG.1) or by logrotate (LOG.1.zst, LOG-20260314.gz).
std::string log_behind(std::string_view path) {
  constexpr std::size_t kDateDigits = 8;
  for (const std::string_view ending : {".gz", ".zst", ".xz", ".bz2", ".lz4"}) {
    if (path.ends_with(ending)) path.remove_suffix(ending.size());
  }
  const auto mark = path.find_last_not_of("0123456789");
  if (mark == std::string_view::npos) return std::string(path);
  const auto digits = path.size() - mark - 1;
  const bool is_numbered = (path[mark] == '.' && digits > 0) || (path[mark] == '-' && digits >= kDateDigits);
  return std::string(is_numbered ? path.substr(0, mark) : path);
}

void add_with_rotated_files(const std::set<std::string>& logs, std::vector<policy::NamedFile>& files) {
  std::set<std::string> folders;
  for (const auto& path : logs) {
    files.push_back({path, true});
    folders.insert(launcher::parent_of(path));
  }
  for (const auto& folder : folders) {
    for (const auto& entry : entries_at(AT_FDCWD, folder).value_or(std::vector<FolderEntry>())) {
      const auto path = launcher::join(folder, entry.name);
      if (!logs.contains(path) && logs.contains(log_behind(path))) files.push_back({path, true});
    }
  }
}

// A profile decides what later boxes get, and can name commands for the host. Where a box could make their
// folder, weir makes it first, so that there is something to guard.
void add_users_profiles(const launcher::HostSystem& host, const policy::FileSettings& grants,
                        std::vector<policy::NamedFile>& files) {
  const auto folder = policy::profiles_folder();
  if (folder.empty() || (grants.write.empty() && grants.overlay.empty())) return;
  const auto real = launcher::resolve_existing_part(folder);
  const auto reaches_it = [&](const std::string& grant) {
    const auto top = launcher::resolve_existing_part(host.absolute(grant)).path;
    const auto holds_link = [&](const launcher::Symlink& link) {
      return launcher::is_within(link.path, top);
    };
    return launcher::is_within(real.path, top) || std::ranges::any_of(real.links, holds_link);
  };
  if (!status_of(real.path) &&
      (std::ranges::any_of(grants.write, reaches_it) || std::ranges::any_of(grants.overlay, reaches_it))) {
    if (const auto made = audit::make_private_folder(real.path);
        !made && made.error().code != EEXIST && made.error().code != EROFS)
      throw Failure(made.error().message +
                    "\nthe box could then make it, and put a profile there; mend that, or grant less");
  }
  files.push_back({folder});
  // Each may be a symlink into a project.
  for (auto& path : policy::files_in(folder)) files.push_back({std::move(path)});
}

}  // namespace

RunFiles::RunFiles(const RunRequest& request, const launcher::HostSystem& host)
    : request_(request), host_(host) {
  if (request.log == "-") throw Failure("stdout belongs to the command; give --log a file, or /dev/stderr");
  if (request.receipt == "-")
    throw Failure("stdout belongs to the command; give --receipt a file, or /dev/stderr");
  const bool has_overlay = !request.settings.files.overlay.empty();
  auto made = audit::create_run();
  // With a log of its own, a run can do without a home folder to write in.
  run_ = made || has_overlay || !request.log ? std::move(made).value() : audit::Run{audit::new_run_id()};
  try {
    // It also tells `weir prune` that the run is live.
    if (!run_.folder.empty()) lock_ = launcher::lock_stages(run_);
    continued_ = take_over_staged_work(run_, host, request.settings.files.overlay, request.continues);
    if (request.log) create(*request.log, "the log");
    for (const auto& path : request.settings.policy->mcp_pins) create(path, "the pin file", true);
    if (!request.receipt) return;
    create(*request.receipt, "the receipt");
    receipt_ = must_open(open_at(AT_FDCWD, *request.receipt, O_WRONLY | O_APPEND | O_NOCTTY),
                         "cannot write the receipt " + *request.receipt);
    const auto log = request.log ? status_of(*request.log) : std::nullopt;
    const auto receipt = status_at(receipt_.get(), "").value();
    if (log && S_ISREG(log->st_mode) && log->st_dev == receipt.st_dev && log->st_ino == receipt.st_ino) {
      throw Failure("--receipt and --log name the same file; give each its own");
    }
  } catch (const Failure&) {
    tidy();
    throw;
  }
}

void RunFiles::create(const std::string& path, std::string_view what, bool with_folders) {
  const auto full = launcher::join(host_.working_directory, path);
  const auto resolved = launcher::resolve_existing_part(full);
  const bool is_link_here = !path.starts_with('/') && link_target(AT_FDCWD, full).has_value();
  if (is_link_here || launcher::leaves_workspace(host_, resolved)) {
    throw Failure(fmt::format("{} {} leads through a symlink to {}; name that path if you mean it", what,
                              path, resolved.path));
  }
  std::error_code ignored;  // opening the file says what is wrong
  if (with_folders) std::filesystem::create_directories(launcher::parent_of(full), ignored);
  if (open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL)) return created_.push_back(path);
  if (errno != EEXIST) must(-1, fmt::format("cannot write {} {}", what, path));
}

std::vector<policy::NamedFile> RunFiles::guarded() const {
  const auto& policy = *request_.settings.policy;
  auto files = policy.named_files;
  add_scripts_of_commands(policy, files);
  add_users_profiles(host_, request_.settings.files, files);
  if (const auto state = audit::state_folder()) files.push_back({*state, true});
  if (request_.receipt && is_regular_file(*request_.receipt)) files.push_back({*request_.receipt, false});
  auto logs = earlier_logs(request_.settings.files);
  if (request_.log) logs.insert(launcher::join(host_.working_directory, *request_.log));
  add_with_rotated_files(logs, files);
  return files;
}

void RunFiles::open_log(const launcher::FilePlan& plan, GateSupervisor& gate) const {
  auto options = audit::LogOptions::from(request_.settings.policy->audit,
                                         request_.log.value_or(run_.log_path()), run_.id);
  options.attribution = request_.attribution;
  const auto resolved = launcher::resolve_path(launcher::join(plan.working_directory, options.path));
  if (request_.log && options.rotate_bytes != 0 && resolved && plan.hidden.contains(resolved->path)) {
    // The file that rotation would start could not be hidden any more.
    if (request_.settings.policy->audit.rotate)
      diagnostics::warn("the log lies in a folder that the box sees, so it is not rotated");
    options.rotate_bytes = 0;
  }
  options.for_box = true;
  gate.open_log(options);
  if (request_.log && !run_.folder.empty() && is_regular_file(*request_.log))
    audit::link_log(run_, *request_.log).value();
}

void RunFiles::record_refusal(const launcher::Launch& launch, std::string_view why) {
  if (kept_ || !request_.log) return;
  const auto& policy = *request_.settings.policy;
  // If this fails, the log itself was most likely the cause, which the user is about to be told.
  auto options = audit::LogOptions::from(policy.audit, *request_.log, run_.id);
  options.attribution = request_.attribution;
  if (record_refused_run(options, policy, launch, why)) std::erase(created_, *request_.log);
}

void RunFiles::keep() {
  kept_ = true;
  // An earlier run's receipt must not pass for this one's, even if weir is killed.
  if (has_receipt_file())
    must(::ftruncate(receipt_.get(), 0), "cannot write the receipt " + *request_.receipt);
}

bool RunFiles::has_receipt_file() const {
  return receipt_ && is_own_file(*request_.receipt);
}

Result<> RunFiles::write_receipt(const RunReport& report) const {
  if (!receipt_) return {};
  const auto written = write_all(receipt_.get(), receipt_of(report));
  if (!written) return Error{fmt::format("the receipt {}: {}", *request_.receipt, written.error().message)};
  return {};
}

void RunFiles::tidy() noexcept {
  if (kept_) return;
  for (const auto& path : created_) ::unlink(path.c_str());
  if (run_.folder.empty()) return;
  try {
    if (continued_) launcher::move_stages(run_, *continued_);
    launcher::remove_stages(run_);
    ::unlink(run_.log_path().c_str());
    ::rmdir(run_.folder.c_str());
  } catch (const std::exception& failure) {
    diagnostics::warn(failure.what());
  }
}

}  // namespace weir::app
