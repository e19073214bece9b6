#include <fcntl.h>
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <future>

#include "base/kernel.hpp"
#include "launcher/files/plan.hpp"
#include "launcher/files/tree.hpp"
#include "launcher/files/walk.hpp"
#include "launcher/git/repository.hpp"
#include "launcher/limits/limits.hpp"
#include "launcher/limits/systemd_scope.hpp"
#include "launcher/observe/call_watcher.hpp"
#include "launcher/observe/owners.hpp"
#include "launcher/probe/attempts.hpp"
#include "sandbox/syscall_filter.hpp"
#include "tests/lab/connection.hpp"
#include "tests/lab/files.hpp"

namespace weir::launcher {
namespace {

namespace fs = std::filesystem;

TEST(LauncherBounds, OnTheEntriesOfATreeAndOfAFolder) {
  const lab::TempDir top;
  for (const auto* name : {"a/1", "b/1", "c/1"}) top.write(name, "");
  EXPECT_EQ(scan_tree(top.path(), 7).unseen.size(), 0U);
  EXPECT_EQ(scan_tree(top.path(), 4).unseen.size(), 2U);
  EXPECT_TRUE(entries_at(AT_FDCWD, top.path(), 3));
  EXPECT_FALSE(entries_at(AT_FDCWD, top.path(), 2));
}

TEST(LauncherBounds, OnThePathsOfATree) {
  const lab::TempDir top;
  const auto deep = std::string(250, 'a') + "/" + std::string(250, 'b') + "/" + std::string(250, 'c');
  for (int name = 0; name < 20; ++name) top.write(deep + "/" + std::to_string(name), "");
  EXPECT_TRUE(scan_tree(top.path(), 100).unseen.empty());
  EXPECT_EQ(scan_tree(top.path(), 30).unseen, std::vector{deep});
}

TEST(LauncherBounds, OnHookFolders) {
  const lab::TempDir top;
  for (const auto* name : {"HEAD", "objects/x", "refs/x"}) top.write(std::string(".git/") + name, "");
  const auto hooks_with = [&](int links) {
    top.make_folder(".git/hooks");
    for (int link = 0; link < links; ++link) {
      std::error_code exists;
      fs::create_symlink(fmt::format("../../script{}", link), top / fmt::format(".git/hooks/{}", link),
                         exists);
    }
    return find_git_files({.home = top / "home"}, top.path(), walk_tree(top.path())).hooks.size();
  };
  EXPECT_EQ(hooks_with(999), 1000U);
  EXPECT_THROW(hooks_with(1000), Failure);
}

TEST(LauncherBounds, OnSymlinksInAPath) {
  const lab::TempDir top;
  top.write("0", "");
  for (int link = 1; link <= 41; ++link)
    fs::create_symlink(std::to_string(link - 1), top / std::to_string(link));
  EXPECT_TRUE(resolve_path(top / "40"));
  EXPECT_FALSE(resolve_path(top / "41"));
}

TEST(LauncherBounds, OnTheEntriesOfAFolderOnPath) {
  const lab::TempDir top;
  HostSystem host{.home = top.make_folder("home"), .working_directory = top.make_folder("home/project")};
  host.environment["PATH"] = top.make_folder("home/bin");
  const auto tool = top.write("home/tool/bin/tool", "", 0755);
  fs::create_symlink(tool, top / "home/bin/tool");
  for (int entry = 0; entry < 4000; ++entry) top.write(fmt::format("home/bin/{}", entry), "");
  EXPECT_TRUE(plan_files(host, {}, {}).shows(tool));
  for (int entry = 4000; entry < 4100; ++entry) top.write(fmt::format("home/bin/{}", entry), "");
  EXPECT_FALSE(plan_files(host, {}, {}).shows(tool));
}

TEST(LauncherBounds, OnRememberedConnects) {
  const auto to = [](int port) { return Endpoint{IpAddress(), static_cast<std::uint16_t>(port)}; };
  SocketOwners owners;
  for (int port = 1; port <= 4097; ++port) owners.note_connect(port, to(port), {port});
  EXPECT_TRUE(owners.find({}, to(2), false));
  EXPECT_FALSE(owners.find({}, to(1), false));
}

// Runs `work` with folders of the test's in place of the system's, on a thread that alone sees them.
void with_mounts(const std::vector<std::pair<std::string, std::string>>& mounts,
                 const std::function<void()>& work) {
  std::async(std::launch::async, [&] {
    must(::unshare(CLONE_NEWNS), "cannot make a mount namespace");
    for (const auto& [from, onto] : mounts)
      must(::mount(from.c_str(), onto.c_str(), nullptr, MS_BIND, nullptr), onto);
    work();
  }).get();
}

TEST(LauncherBounds, OnTheTableOfUnixSockets) {
  const lab::TempDir top;
  const HostSystem host{.home = top.make_folder("home"),
                        .working_directory = top.make_folder("home/project")};
  const auto table = top.write("net/unix", "");
  const auto plan_with = [&](std::uintmax_t size) {
    fs::resize_file(table, size);
    with_mounts({{top / "net", "/proc/net/"}}, [&] { plan_files(host, {}, {}); });
  };
  EXPECT_NO_THROW(plan_with(2 << 20));
  EXPECT_THROW(plan_with((64 << 20) + 1), Failure);
}

TEST(LauncherBounds, OnTheWaitForSystemd) {
  const lab::TempDir top;
  top.make_folder("run/systemd/system");
  fs::copy_file("/bin/true", top.make_folder("bin") + "/busctl");
  with_mounts({{top / "run", "/run"}, {top / "bin", "/usr/bin"}}, [] {
    EXPECT_TRUE(enter_systemd_scope("never", {}));
    EXPECT_FALSE(enter_systemd_scope("never", {"self"}));
  });
}

TEST(LauncherBounds, OnTheRestBetweenTwoMeasurements) {
  EXPECT_EQ(rest_after(Duration(50), Duration(10)), Duration(1000));
  EXPECT_EQ(rest_after(Duration(5000), Duration(10)), Duration(2000));
}

TEST(LauncherBounds, OnTheAgeOfAnAbandonedCgroup) {
  const lab::TempDir top;
  const auto cgroup = top.make_folder("weir-1");
  const auto parent = open_at(AT_FDCWD, top.path(), O_RDONLY | O_DIRECTORY);
  const auto made = status_at(parent.get(), "weir-1").value().st_ctime;
  remove_abandoned_cgroups(parent, made + 59);
  EXPECT_TRUE(lab::exists(cgroup));
  remove_abandoned_cgroups(parent, made + 60);
  EXPECT_FALSE(lab::exists(cgroup));
}

TEST(LauncherBounds, OnExecRecords) {
  std::promise<Fd> listener;
  auto box = std::async(std::launch::async, [&] {
    sandbox::SyscallFilter filter;
    filter.add(SCMP_ACT_NOTIFY, SCMP_SYS(execve));
    auto program = filter.compile();
    const sock_fprog whole{static_cast<unsigned short>(program.size()), program.data()};
    ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    listener.set_value(Fd(static_cast<int>(
        ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &whole))));
    for (int count = 0; count < 5; ++count) ::execl("/dev/null", "null", nullptr);
  });
  int records = 0;
  const audit::WriteRecord count = [&](const audit::Record&) { return ++records > 0; };
  SocketOwners owners;
  const FilePlan files;
  const HostSystem host;
  const auto root = open_at(AT_FDCWD, "/", O_PATH);
  CallWatcher watcher(listener.get_future().get(), root.get(), owners, count, files, host, 3);
  box.get();
  watcher.finish();
  EXPECT_EQ(watcher.executed(), 5U);
  EXPECT_EQ(records, 3);
}

TEST(LauncherBounds, OnTheTimeOfAProbesAttempts) {
  EXPECT_EQ(result_of({.make = [](const Targets&) { return ::pause() == 0; }}, {}, 1), "died");
  const auto silent_resolver = lab::bound_socket("127.0.0.1:53", SOCK_DGRAM);
  const auto attempts = boundary_attempts();
  EXPECT_EQ(result_of(*std::ranges::find(attempts, "dns", &Attempt::name), {.confined = true}), "through");
}

}  // namespace
}  // namespace weir::launcher
