// Tools that know nothing of proxies, or speak something other than HTTP, in a box.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/lab/dns_server.hpp"
#include "tests/lab/registry.hpp"
#include "tests/lab/weir.hpp"

namespace weir::lab {
namespace {

class Clients : public testing::Test {
 protected:
  void SetUp() override {
    for (const auto* program : {"curl", "dig", "dropbear", "git", "nc", "ssh"}) {
      if (!has_program(program)) GTEST_SKIP() << program << " is not installed";
    }
    dns_.add("allowed.example", "203.0.113.10");
    dns_.add("denied.example", "203.0.113.66");
  }

  void expect_denied(const Words& command) {
    const auto outcome = box_.run(command);
    EXPECT_NE(outcome.code, 0) << outcome;
    box_.log().await({{"decision", "deny"}, {"reason", "not-allowed"}});
  }

  DnsServer dns_;
  Box box_{policy(R"(allow: ["allowed.example:22,80,443,7000"])")};
};

TEST_F(Clients, GitPushesFiveMebibytesInChunksToAnAllowedHostOnly) {
  const Registry registry;
  registry.add_repository("app.git", {{"file", "content"}});
  const HttpOrigin allowed("203.0.113.10:80", registry.handler());
  const HttpOrigin denied("203.0.113.66:80", registry.handler());
  box_.work().write("large", noise(5 << 20));
  const auto committed =
      box_.run(shell(R"(git clone http://allowed.example/app.git && cd app && mv ../large . && git add . &&
               git "$@" commit -m second)") +
               Words{"sh"} + kGitAuthor);
  ASSERT_EQ(committed.code, 0) << committed;

  expect_denied({"git", "-C", "app", "push", "http://denied.example/app.git", "main"});
  EXPECT_EQ(denied.connections(), 0);
  EXPECT_EQ(registry.last_subject("app.git"), "first");

  const auto pushed = box_.run({"git", "-C", "app", "push"});
  EXPECT_EQ(pushed.code, 0) << pushed;
  EXPECT_EQ(registry.last_subject("app.git"), "second");
  EXPECT_EQ(allowed.requests().back().header("Transfer-Encoding"), "chunked");
  EXPECT_GT(box_.log().all({{"event", "end"}}).back()["bytes_up"].number(), 5 << 20);
}

TEST_F(Clients, SshLogsInAtAnAllowedHostOnly) {
  const TempDir server;
  output_of({"dropbearkey", "-t", "ed25519", "-f", server / "host-key"});
  output_of({"ssh-keygen", "-t", "ed25519", "-N", "", "-f", box_.work() / "key"});
  write_text(scratch_path() + "/home/.ssh/authorized_keys", box_.work().read("key.pub"));
  Process dropbear({"dropbear", "-FEs", "-r", server / "host-key", "-P", server / "pid", "-p",
                    "203.0.113.10:22", "-p", "203.0.113.66:22"});
  dropbear.await_output("Not backgrounding");
  const auto ssh = [](const std::string& host) {
    return Words{"ssh",
                 "-i",
                 "key",
                 "-oStrictHostKeyChecking=no",
                 "-oUserKnownHostsFile=/dev/null",
                 "-oKexAlgorithms=curve25519-sha256",
                 "-l",
                 ::geteuid() == 0 ? "root" : "lab",
                 host,
                 "echo logged in"};
  };

  expect_denied(ssh("denied.example"));
  expect_denied(ssh("203.0.113.66"));
  EXPECT_FALSE(dropbear.so_far().mentions("Child connection"));
  // In an ordinary user's lab, root's files have no owner that ssh would take a configuration from.
  auto unconfined = ssh("denied.example");
  unconfined.insert(unconfined.begin() + 1, "-Fnone");
  EXPECT_EQ(output_of(unconfined, {.cwd = box_.work().path()}), "logged in\n");

  const auto outcome = box_.run(ssh("allowed.example"));
  EXPECT_EQ(outcome.out, "logged in\n") << outcome;
  box_.log().await({{"via", "capture"}, {"decision", "allow"}, {"host", "allowed.example"}, {"port", "22"}});
}

TEST_F(Clients, NetcatReachesAnAllowedHostOnly) {
  const TcpOrigin allowed("203.0.113.10:7000", echo);
  const TcpOrigin denied("203.0.113.66:7000", echo);
  EXPECT_EQ(box_.run({"nc", "-N", "allowed.example", "7000"}, {.input = "ping\n"}).out, "ping\n");
  const auto record = box_.log().await({{"event", "connect"}, {"decision", "allow"}});
  EXPECT_TRUE(contains(record["program"].text(), "nc") && record.has("pid")) << record;

  expect_denied({"nc", "-N", "denied.example", "7000"});
  EXPECT_EQ(box_.run({"nc", "-N", "203.0.113.66", "7000"}, {.input = "ping\n"}).out, "");
  box_.log().await({{"event", "connect"}, {"decision", "deny"}});
  EXPECT_EQ(denied.connections(), 0);
  EXPECT_EQ(output_of({"nc", "-N", "denied.example", "7000"}, {.input = "ping\n"}), "ping\n");
}

TEST_F(Clients, DigGetsTheGatesAnswerWhicheverServerItAsks) {
  DnsServer rogue("203.0.113.53:53");
  rogue.add("denied.example", "203.0.113.66");
  for (const auto& way : {Words{}, Words{"+tcp"}, Words{"@203.0.113.53"}, Words{"@2001:db8::53", "+tcp"}}) {
    const auto outcome = box_.run(Words{"dig"} + way + Words{"allowed.example", "denied.example"});
    EXPECT_TRUE(contains(outcome.out, "\t203.0.113.10\n") && contains(outcome.out, "status: NXDOMAIN"))
        << outcome;
    box_.log().await({{"event", "dns"}, {"decision", "deny"}, {"host", "denied.example"}});
  }
  EXPECT_EQ(dns_.count("denied") + rogue.count(""), 0);
  EXPECT_EQ(output_of({"dig", "+short", "@203.0.113.53", "denied.example"}), "203.0.113.66\n");
}

TEST_F(Clients, CurlCarriesTlsByTheProxyVariablesBySocksAndByCapture) {
  const Authority authority;
  const HttpOrigin origin("203.0.113.10:443", {}, authority.issue({"allowed.example"}));
  box_.work().write("ca.pem", read_text(authority.root().certificate));
  for (const auto& [via, flags] : Fields{
           {"connect", ""}, {"socks", "-x socks5h://${https_proxy#http://}"}, {"capture", "--noproxy '*'"}}) {
    const auto outcome =
        box_.run(shell(fmt::format("curl -sS --cacert ca.pem {} https://allowed.example/", flags)));
    EXPECT_EQ(outcome.out, HttpOrigin::kGreeting) << outcome;
    const auto end = box_.log().await_end(box_.log().await({{"event", "connect"}, {"via", via}}));
    EXPECT_FALSE(end.has("error")) << end;
  }
}

}  // namespace
}  // namespace weir::lab
