#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "audit/record.hpp"
#include "base/kernel.hpp"
#include "launcher/files/plan.hpp"
#include "launcher/observe/owners.hpp"

struct seccomp_notif;

namespace weir::launcher {

// A run that executes more has the rest counted, so that a fork loop cannot fill the disk.
constexpr std::uint64_t kMaxExecRecords = 500'000;
constexpr std::size_t kMaxExecWords = 256;
constexpr std::size_t kMaxExecBytes = 4096;

// Is called before the program starts. What it is told is no more than the box's word.
using ExecListener = std::function<void(const std::string& path, const std::vector<std::string>& words)>;

// Hears of the box's exec and connect calls through seccomp, on a thread of its own, and lets each
// go on. Another thread of the box can change what is read here, so it serves the log and decides nothing.
// It also hears of the calls for a namespace that the filter refuses, and fails each.
class CallWatcher {
 public:
  // `root` is the box's, and must stay open.
  CallWatcher(Fd listener, int root, SocketOwners& owners, const audit::WriteRecord& write_record,
              const FilePlan& files, const HostSystem& host, std::uint64_t max_records = kMaxExecRecords,
              ExecListener on_exec = {});
  ~CallWatcher() { finish(); }

  void finish();
  std::uint64_t executed() const { return executed_; }

 private:
  struct Exec {
    int pid = 0;
    std::string path;
    std::vector<std::string> words;
    bool cut = false;
    int starter = 0;
    std::string install_script;
  };

  // A thread that has connected before. Reading /proc about it again would cost more than all the rest.
  struct KnownThread {
    std::uint32_t id = 0;
    Fd descriptors;  // its folder in /proc, which is of no use once it has gone
    Owner owner;
  };

  void watch();
  std::optional<Exec> read_exec(const seccomp_notif& call) const;
  void record(const Exec& exec);
  void explain_folder_move(const seccomp_notif& call, const Exec& exec);
  void explain_refused_namespace(const seccomp_notif& call);
  std::optional<Owner> identify(const seccomp_notif& call) const;
  void note_connect(const seccomp_notif& call);

  Fd listener_;
  Fd host_proc_;
  int root_;
  SocketOwners& owners_;
  const audit::WriteRecord& write_record_;
  const FilePlan& files_;
  std::uint64_t max_records_;
  const HostSystem& host_;
  ExecListener on_exec_;
  std::size_t box_level_;  // of its PID namespace, as the host's /proc counts
  bool has_explained_move_ = false, has_explained_namespace_ = false;
  std::atomic<std::uint64_t> executed_ = 0;
  std::array<KnownThread, 32> known_threads_;  // by their ids, until any program is executed
  Flag stop_;
  std::thread thread_;
};

}  // namespace weir::launcher
