#include "tests/e2e/launcher/support.hpp"

#include <linux/filter.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <future>

#include "tests/lab/system_call.hpp"

namespace weir::lab {

Launch Workspace::surroundings(Launch launch) const {
  if (launch.cwd.empty()) launch.cwd = work.path();
  launch.env = Words{"HOME=" + home.path()} + launch.env;
  return launch;
}

Process Workspace::start(const Words& flags, const Words& command, Launch launch) {
  ++runs_;
  return Process(Words{weir_path(), "run", "--log", log().path()} + flags + Words{"--"} + command,
                 surroundings(std::move(launch)));
}

Outcome Workspace::run(const Words& flags, const Words& command, const Launch& launch) {
  auto process = start(flags, command, launch);
  process.close_input();
  return process.wait();
}

Outcome Workspace::weir(const Words& arguments, const Launch& launch) const {
  return run_weir(arguments, surroundings(launch));
}

Outcome Workspace::outside(const Words& command, const Launch& launch) const {
  return lab::run(command, surroundings(launch));
}

// A filter binds only the thread that loads it, and what that thread starts.
Outcome with_fake(const Fake& fake, const std::function<Outcome()>& work) {
  const auto only_if = fake.only_if.value_or(Fake::Argument{0, 0, 0});
  const auto argument =
      static_cast<std::uint32_t>(offsetof(seccomp_data, args) + only_if.index * sizeof(std::uint64_t));
  std::vector<sock_filter> code = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<std::uint32_t>(fake.call), 0, 4),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, argument),
      BPF_STMT(BPF_ALU | BPF_AND | BPF_K, only_if.mask),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, only_if.value, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | static_cast<std::uint32_t>(fake.error)),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const auto filtered = [&] {
    const sock_fprog program{static_cast<unsigned short>(code.size()), code.data()};
    must(::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program), "loading a filter");
    return work();
  };
  return std::async(std::launch::async, filtered).get();
}

Fake no_landlock() {
  return {SYS_landlock_create_ruleset, ENOSYS};
}

Fake no_nftables() {
  return {SYS_socket, EPROTONOSUPPORT, {{2, NETLINK_NETFILTER}}};
}

Fake no_user_namespaces() {
  return {SYS_clone, EPERM, {{0, CLONE_NEWUSER, CLONE_NEWUSER}}};
}

}  // namespace weir::lab
