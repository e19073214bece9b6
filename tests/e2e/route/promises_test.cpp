// What weir promises whatever the policy. "One door" is the whole of decisions_test.cpp.
#include <fmt/core.h>
#include <sys/mount.h>

#include <atomic>
#include <csignal>

#include "base/file.hpp"
#include "tests/e2e/route/fixture.hpp"
#include "tests/lab/system_call.hpp"

namespace weir::lab {
namespace {

using Promises = DoorTest;
WEIR_AT_EVERY_DOOR(Promises);

TEST_P(Promises, TheAddressCheckedIsTheAddressDialled) {
  // Each answer is good for that query alone, and every second one is private.
  const auto rebinding = kSite.named("rebinding.example");
  dns_.add(rebinding.host, kSite.address, 0);
  dns_.after_each([this, host = rebinding.host, answered = 0](const DnsServer::Query& query) mutable {
    if (query.type != DnsServer::kA) return;
    dns_.remove(host);
    dns_.add(host, ++answered % 2 == 0 ? kSite.address : kIntranet.address, 0);
  });
  const HttpOrigin site(kSite.endpoint(), [](auto&) { return response(200, "", "Connection: close\r\n"); });
  const HttpOrigin intranet(kIntranet.endpoint());
  start("allow: [rebinding.example]");
  int served = 0;
  for (int attempt = 0; attempt < 4; ++attempt) {
    if (GetParam() == Door::capture) {  // without a look-up of the client's own, which would use up an answer
      auto connection = gate().connect(kSite.endpoint());
      served += round_trip(connection, request("GET /", rebinding.host)).status == 200 ? 1 : 0;
    } else {
      served += gate().fetch(rebinding).status == 200 ? 1 : 0;
    }
  }
  EXPECT_GE(served, 1);
  EXPECT_EQ(site.connections(), served);
  EXPECT_EQ(intranet.connections(), 0);
}

TEST_P(Promises, ADeniedNameIsNeverSentUpstream) {
  start("allow: [\"*.open.example\"]\ndeny: [secret-2.open.example]", {},
        {.env = {"LOCALDOMAIN=corp.example"}});
  dns_.add("www.open.example", kSite.address);
  expect_denied(kSite.named("secret-1.example"), "not-allowed");
  expect_denied(kSite.named("secret-2.open.example"), "deny-rule");
  expect_served(kSite.named("WwW.oPeN.example"));
  EXPECT_NE(gate().fetch(kSite.named("gone.open.example")).status, 200);

  EXPECT_GE(dns_.count("gone.open.example"), 1);
  for (const auto& query : dns_.queries())
    EXPECT_TRUE(query.name == "www.open.example" || query.name == "gone.open.example") << query.name;
}

TEST_P(Promises, NoModeOrRuleOpensLinkLocal) {
  dns_.add("mapped.example", fmt::format("::ffff:{}", kLinkLocal));
  for (const auto* network :
       {"mode: public", "mode: observe",
        R"(allow: [169.254.77.77, 0.0.0.0/0, {rule: "*", addresses: [169.254.77.77/32, "::/0"]}])"}) {
    SCOPED_TRACE(network);
    start(network);
    expect_served(kSite);
    for (const auto& place : {kNearby, kNearby.bare().on(443), kNearby.named("mapped.example")})
      EXPECT_EQ(expect_denied(place, "metadata")["alert"], "true");
  }
}

TEST_P(Promises, TreatAsPublicDoesNotOpenLinkLocal) {
  const HttpOrigin nearby(kNearby.endpoint());
  const HttpOrigin intranet(kIntranet.endpoint());
  Gateway wide(GetParam(), "network: {mode: observe, treat_as_public: [10.1.0.0/16, 169.254.0.0/16]}");
  EXPECT_EQ(wide.fetch(kIntranet).status, 200);
  EXPECT_NE(wide.fetch(kNearby).status, 200);
  wide.log().await({{"via", to_string(GetParam())}, {"reason", "metadata"}});
  EXPECT_EQ(nearby.connections(), 0);
}

TEST_P(Promises, TheDecisionIsInTheLogBeforeTheOriginIsDialled) {
  start();
  std::atomic<int> in_time = 0;
  const TcpOrigin origin(kSite.endpoint(), [&, log = Records(log().path())](Connection& client) {
    const auto on_accept = log.text();
    in_time += contains(on_accept, fmt::format(R"("via":"{}")", to_string(GetParam()))) ? 1 : 0;
    while (!client.at_end()) {
      const auto path = read_message(client).target;
      in_time += contains(log.text(), fmt::format(R"("path":"{}")", path)) ? 1 : 0;
      client.send(response(200));
    }
  });
  auto connection = gate().open(kSite);
  for (int i = 0; i < 20; ++i) round_trip(connection, gate().request(fmt::format("GET /{}", i), kSite));
  EXPECT_EQ(in_time, 21);
}

// A file system that the test can fill.
class SmallDisk {
 public:
  SmallDisk() { must(::mount("disk", folder_.path().c_str(), "tmpfs", 0, "mode=700,size=1m"), "mounting"); }
  ~SmallDisk() { ::umount2(folder_.path().c_str(), MNT_DETACH); }
  std::string log_path() const { return folder_ / "log.jsonl"; }
  void fill() const { run(shell("cat /dev/zero > " + folder_ / "filler")); }
  void free() const { ::unlink((folder_ / "filler").c_str()); }

 private:
  TempDir folder_;
};

TEST_P(Promises, NothingPassesWhileTheLogCannotBeWritten) {
  const SmallDisk disk;
  const HttpOrigin origin(kSite.endpoint());
  const auto place = kSite.bare();
  start("allow: [203.0.113.10]", {"--log", disk.log_path()});
  EXPECT_EQ(gate().fetch(place).status, 200);

  disk.fill();
  Answer answer;
  // The log's last page still has room for a few records.
  for (int i = 0; i < 100 && (answer = gate().fetch(place, fmt::format("/{}", i))).status == 200; ++i)
    continue;
  EXPECT_TRUE(answer.socks_error != 0 ||
              (answer.status == 503 && answer.header("Weir-Reason") == "log-unavailable"))
      << answer;
  EXPECT_NE(gate().fetch(place, "/unrecorded").status, 200);
  EXPECT_FALSE(contains(origin.received(), "/unrecorded"));
  for (const auto& seen : origin.requests())
    EXPECT_EQ(log().all({{"event", "request"}, {"path", seen.target}}).size(), 1U) << seen.target;

  disk.free();
  EXPECT_TRUE(eventually([&] { return gate().fetch(place).status == 200; }));
  log().await({{"event", "gap"}});
}

class FailClosed : public testing::Test {
 protected:
  // Whether `weir run FLAGS` got as far as its command, and how it ended.
  Outcome try_run(const Words& flags, const Words& wrapper = {}) {
    return run(wrapper + Words{weir_path(), "run"} + flags + Words{"--", "echo", "it ran"},
               {.cwd = folder_.path()});
  }
  void expect_refused(const Outcome& outcome, std::string_view cause) {
    EXPECT_EQ(outcome.code, 125) << outcome;
    EXPECT_EQ(outcome.out, "");
    EXPECT_TRUE(contains(outcome.err, cause)) << outcome;
  }
  TempDir folder_;
};

TEST_F(FailClosed, ABadPolicyNamesFileLineAndCureAndNothingRuns) {
  EXPECT_EQ(try_run({"-p", folder_.write("good.yaml", "network:\n  allow: [a.example]\n")}).out, "it ran\n");
  const auto bad = folder_.write("bad.yaml", "network:\n  allowed: [a.example]\n");
  for (const auto* part : {"bad.yaml:2", "\"allow\""}) expect_refused(try_run({"-p", bad}), part);
  expect_refused(try_run({"-p", folder_ / "missing.yaml"}), "missing.yaml");
  expect_refused(try_run({"--allow", "a.example:http"}), "not a list of ports");

  const auto served = run_weir({"serve", "-p", bad});
  EXPECT_EQ(served.code, 2) << served;
  EXPECT_FALSE(served.mentions("listening"));
}

TEST_F(FailClosed, NothingRunsWithoutALog) {
  EXPECT_EQ(try_run({"--log", folder_ / "log.jsonl"}).out, "it ran\n");
  expect_refused(try_run({"--log", folder_.write("file", "") + "/log.jsonl"}), "log.jsonl");
  expect_refused(try_run({"--log", "/dev/full"}), "/dev/full");
}

TEST_F(FailClosed, NothingRunsWhenTheBoxCannotHaveItsOwnNetwork) {
  const auto with_quota = [](int namespaces) {
    return Words{"unshare", "-Ur"} +
           shell(fmt::format(R"(echo {} > /proc/sys/user/max_net_namespaces && exec "$@")", namespaces)) +
           Words{"sh"};
  };
  EXPECT_EQ(try_run({}, with_quota(5)).out, "it ran\n");
  expect_refused(try_run({}, with_quota(0)), "namespace");
}

TEST_F(FailClosed, TheCommandStopsWhenTheGateDies) {
  const TcpOrigin origin("203.0.113.10:7000", echo);
  Box box(policy(R"(allow: ["203.0.113.10:7000"])"));
  auto weir = box.start({"nc", "203.0.113.10", "7000"});
  weir.write("ping\n");
  weir.await_output("ping\n");
  const auto processes = descendants(weir.pid());
  ASSERT_FALSE(processes.empty());

  weir.signal(SIGKILL);
  for (const pid_t pid : processes) {
    EXPECT_TRUE(eventually([&] {
      const auto status = read_file(fmt::format("/proc/{}/status", pid), 1 << 16);
      return !status || contains(*status, "(zombie)");
    })) << pid;
  }
}

}  // namespace
}  // namespace weir::lab
