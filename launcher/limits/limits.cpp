#include "launcher/limits/limits.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/statfs.h>

#include <algorithm>
#include <cmath>

#include "base/diagnostics.hpp"
#include "base/kernel.hpp"
#include "base/units.hpp"

namespace weir::launcher {
namespace {

using Effect = Limit::Effect;

constexpr Duration kCloseInterval{10};  // with a limit that was asked for
constexpr Duration kDefaultInterval{200};
constexpr Duration kSlowInterval{250};  // for what needs a walk of every descriptor
// Watching takes at most this share of one CPU, however large the box grows.
constexpr int kRestPerWork = 20;
constexpr Duration kLongestInterval{2000};

constexpr std::string_view kRlimit = "rlimit";
constexpr std::string_view kSupervisor = "supervisor";

dev_t memfd_device() {
  const Fd file(::memfd_create("weir", MFD_CLOEXEC));
  const auto status = status_at(file.get(), "");
  return status ? status->st_dev : 0;
}

// What the whole machine holds in memory file systems and memfds.
std::uint64_t shared_memory(int proc) {
  const auto text = read_at(proc, "meminfo").value_or("");
  const auto in_ramfs = number_after(text, "Unevictable:").value_or(0);
  return (number_after(text, "Shmem:").value_or(0) + in_ramfs) * 1024;
}

Duration duration_of(const timeval& time) {
  return Duration(time.tv_sec * 1000 + time.tv_usec / 1000);
}

// The box's limit on core files must be 1 to keep a handler from running, and cannot be raised to that.
void warn_of_core_handler() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_CORE, &limit) != 0 || limit.rlim_max != 0) return;
  if (!read_at(AT_FDCWD, "/proc/sys/kernel/core_pattern").value_or("").starts_with('|')) return;
  diagnostics::warn(
      "a crash in the box will start this machine's core dump handler, since your hard limit on core files "
      "is 0\n"
      "weir can prevent that under any higher one: see \"core\" in limits.conf(5), and \"ulimit -Hc\"");
}

}  // namespace

Clock::duration rest_after(Clock::duration work, Duration least) {
  return std::clamp<Clock::duration>(work * kRestPerWork, least, kLongestInterval);
}

std::uint64_t machine_memory() {
  return static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)) * static_cast<std::uint64_t>(::getpagesize());
}

Limits::Limits(const policy::ResourceLimits& asked, const HostSystem& host, const std::string& run_id,
               DiskMeter disk, HomeMeter home)
    : asked_(asked),
      memory_(asked.memory.value_or(machine_memory() / 100 * kDefaultMemoryPercent)),
      processes_(asked.processes.value_or(kDefaultProcesses)),
      disk_(asked.disk.value_or(kDefaultDisk)),
      nested_(host.nested),
      cgroup_(run_id, {memory_, processes_, asked.cpus, asked.cpu_time.has_value(),
                       asked.memory || asked.processes || asked.cpus || asked.cpu_time}),
      disk_meter_(std::move(disk)),
      home_meter_(std::move(home)) {
  restraints_.are_cgroups_sealed = nested_ && cgroup_.seal(run_id);
  cgroup_.add_to(restraints_);
  restraints_.scratch_bytes = disk_;
  restraints_.open_files = asked.open_files;
  // The kernel counts the box's first process too.
  if (cgroup_.version(Controller::pids) == 0) restraints_.processes = processes_ + 1;
  // One file can grow far between two checks.
  if (disk_meter_.has_folders() || home_meter_) restraints_.file_bytes = asked.disk;
  if (asked.cpus && cgroup_.version(Controller::cpu) == 0) restrain_cpus();
  list_limits(host);
  warn_of_core_handler();
}

void Limits::restrain_cpus() {
  cpu_set_t allowed;
  must(::sched_getaffinity(0, sizeof allowed, &allowed), "cannot tell which CPUs there are");
  if (*asked_.cpus != std::floor(*asked_.cpus)) {
    throw Failure(fmt::format(
        "the limit cpus={} cannot be enforced: a part of a CPU needs a cgroup with the cpu controller, and "
        "this user is given none\nask for a whole number, or have systemd delegate cpu to user@.service",
        *asked_.cpus));
  }
  // Starting at the current one spreads boxes over the machine.
  auto& chosen = restraints_.affinity.emplace();
  const int first = std::max(::sched_getcpu(), 0);
  for (int step = 0; step < CPU_SETSIZE && CPU_COUNT(&chosen) < *asked_.cpus; ++step) {
    const int cpu = (first + step) % CPU_SETSIZE;
    if (CPU_ISSET(cpu, &allowed)) CPU_SET(cpu, &chosen);
  }
}

void Limits::list_limits(const HostSystem& host) {
  const auto add = [&](const char* key, std::string value, std::string_view by) {
    limits_.push_back({key, std::move(value), std::string(by)});
  };
  const auto by = [&](Controller controller, std::string_view otherwise) {
    const int version = cgroup_.version(controller);
    return version == 0 ? std::string(otherwise) : fmt::format("cgroup-v{}", version);
  };
  if (asked_.cpus) add("cpus", fmt::format("{}", *asked_.cpus), by(Controller::cpu, "affinity"));
  if (asked_.cpu_time)
    add("cpu_time", format_duration(*asked_.cpu_time), by(Controller::cpu_time, kSupervisor));
  if (asked_.wall_time) add("wall_time", format_duration(*asked_.wall_time), kSupervisor);
  add("memory", format_size(memory_), by(Controller::memory, kSupervisor));
  // RLIMIT_NPROC does not bind root.
  add("processes", std::to_string(processes_), by(Controller::pids, host.uid == 0 ? kSupervisor : kRlimit));
  if (asked_.open_files) add("open_files", std::to_string(*asked_.open_files), kRlimit);
  add("disk", format_size(disk_), disk_meter_.has_folders() || home_meter_ ? kSupervisor : "tmpfs");
  if (home_meter_) add("home", format_size(asked_.home.value_or(kDefaultHomeLimit)), kSupervisor);
  if (asked_.output) add("output", format_size(*asked_.output), kSupervisor);
}

void Limits::start(int proc, int root, Fd init_io) {
  proc_ = proc;
  root_ = root;
  disk_meter_.start(proc, std::move(init_io), asked_.disk.has_value());
  used_at_start_ = used_in_root();
  if (cgroup_.version(Controller::memory) == 0) shared_at_start_ = shared_memory(proc_);
  started_ = Clock::now();
  next_check_ = started_ + kCloseInterval;
  next_slow_check_ = started_ + kSlowInterval;
}

std::uint64_t Limits::used_in_root() const {
  struct statfs usage{};
  ::fstatfs(root_, &usage);
  return (usage.f_blocks - usage.f_bfree) * static_cast<std::uint64_t>(usage.f_bsize);
}

void Limits::note_hit(std::string_view key, Effect effect) {
  for (auto& limit : limits_) {
    if (limit.key != key || limit.hit >= effect) continue;
    limit.hit = effect;
    new_hits_.push_back(limit);
  }
}

void Limits::check_memory(std::uint64_t scratch) {
  if (cgroup_.version(Controller::memory) != 0) {
    if (cgroup_.ran_out_of_memory()) note_hit("memory", Effect::ends);
    return;
  }
  if (const auto now = Clock::now(); now >= next_slow_check_) {
    auto nameless = find_nameless_files(proc_);
    memory_files_ = nameless.bytes[memfd_device()];
    // A box that shuts a process's descriptors is charged with all that the machine has gained. So is one
    // that can mount memory file systems where weir does not see them.
    if (!nameless.complete || nested_) {
      const auto known = shared_at_start_ + scratch;
      memory_files_ = std::max(known + memory_files_, shared_memory(proc_)) - known;
    }
    next_slow_check_ = now + rest_after(Clock::now() - now, kSlowInterval);
  }
  auto used = census_.resident_bytes() + scratch + memory_files_;
  if (used > memory_) used = Census::exact_memory(proc_, scratch + memory_files_);
  usage_.peak_memory = std::max(usage_.peak_memory, used);
  if (used > memory_) note_hit("memory", Effect::ends);
}

void Limits::check_processes() {
  usage_.peak_processes = std::max(usage_.peak_processes, census_.tasks());
  if (cgroup_.version(Controller::pids) != 0) {
    if (cgroup_.refused_a_process()) note_hit("processes", Effect::refuses);
  } else if (::geteuid() == 0) {
    if (census_.tasks() > processes_) note_hit("processes", Effect::ends);
  } else if (census_.tasks() >= processes_) {
    // The rlimit keeps no count of its refusals.
    note_hit("processes", Effect::fills);
  }
}

// Returns how much the home has grown, which counts towards `disk` too.
std::uint64_t Limits::check_home(std::uint64_t room_on_disk, bool last) {
  const auto limit = asked_.home.value_or(kDefaultHomeLimit), before = home_meter_.bytes_at_start();
  usage_.home =
      home_meter_.size(before + std::min(limit - std::min(limit, before), room_on_disk), proc_, last);
  if (usage_.home.bytes >= limit) note_hit("home", Effect::ends);
  return usage_.home.bytes - std::min(usage_.home.bytes, before);
}

void Limits::check_disk(std::uint64_t scratch, bool last) {
  auto growth = disk_meter_.growth(disk_ - std::min(disk_, scratch), census_.page_faults(), last,
                                   asked_.disk.has_value());
  if (home_meter_) growth += check_home(disk_ - std::min(disk_, scratch + growth), last);
  usage_.peak_disk = std::max(usage_.peak_disk, scratch + growth);
  if (scratch + growth >= disk_) note_hit("disk", growth > 0 ? Effect::ends : Effect::refuses);
}

std::vector<Limit> Limits::check(const Signs& signs, bool last) {
  const auto now = Clock::now();
  census_.take(proc_);
  const auto scratch = std::max(used_in_root(), used_at_start_) - used_at_start_;
  check_memory(scratch);
  check_processes();
  check_disk(scratch, last);

  usage_.cpu_time = cgroup_.cpu_time().value_or(census_.cpu_time());
  const bool running = !last;
  if (running && asked_.cpu_time && usage_.cpu_time >= *asked_.cpu_time) note_hit("cpu_time", Effect::ends);
  if (running && asked_.wall_time && now - started_ >= *asked_.wall_time) note_hit("wall_time", Effect::ends);
  if (cgroup_.was_throttled()) note_hit("cpus", Effect::slows);
  if (signs.output_cut) note_hit("output", Effect::ends);
  if (asked_.open_files && has_filled_descriptors(proc_, *asked_.open_files))
    note_hit("open_files", Effect::refuses);
  if (signs.file_too_large && restraints_.file_bytes) note_hit("disk", Effect::refuses);

  const bool closely =
      asked_.memory || asked_.processes || asked_.disk || asked_.home || asked_.cpu_time || asked_.open_files;
  const auto rest = rest_after(Clock::now() - now, closely ? kCloseInterval : kDefaultInterval);
  next_check_ = Clock::now() + rest;
  if (asked_.wall_time) next_check_ = std::min(next_check_, started_ + *asked_.wall_time);
  return std::exchange(new_hits_, {});
}

Usage Limits::usage(const rusage& of_all) const {
  const auto largest_process = static_cast<std::uint64_t>(of_all.ru_maxrss) * 1024;
  return {std::max(usage_.cpu_time, duration_of(of_all.ru_utime) + duration_of(of_all.ru_stime)),
          cgroup_.peak_memory().value_or(std::max(usage_.peak_memory, largest_process)),
          cgroup_.peak_processes().value_or(std::max<std::uint64_t>(usage_.peak_processes, 1)),
          usage_.peak_disk, usage_.home};
}

}  // namespace weir::launcher
