// weir serve --netns
#include <sys/stat.h>

#include <csignal>

#include "tests/e2e/deploy/fixture.hpp"

namespace weir::lab {
namespace {

constexpr int kCannotResolve = 6, kCannotConnect = 7, kHttpError = 22;  // curl's exit codes

class Attached : public Outside {
 protected:
  Words attach() const { return {"--netns", container_.path()}; }
  Outcome fetch(const std::string& url, const Words& flags = {}) {
    return run(container_.inside(curl(url, flags)));
  }
  static Outcome serve_on(const std::string& path) { return run_weir({"serve", "--netns", path}); }

  Namespace container_{Namespace::Kind::rootless};
};

TEST_F(Attached, AnUnconfiguredClientReachesAllowedHostsOverBothFamilies) {
  Serve gate(rules(), attach());
  for (const std::string host : {"allowed.example", "allowed6.example"}) {
    EXPECT_EQ(fetch("http://" + host).out, HttpOrigin::kGreeting);
    EXPECT_EQ(gate.log().await({{"event", "request"}, {"host", host}})["via"], "capture");
  }
  EXPECT_EQ(gate.log().await({{"event", "start"}})["protections"]["capture"], "true");
}

TEST_F(Attached, NothingElseIsReachedByNameOrByAddress) {
  Serve gate(rules(), attach());
  EXPECT_EQ(fetch("http://denied.example").code, kCannotResolve);
  EXPECT_EQ(fetch("http://203.0.113.20").code, kHttpError);
  EXPECT_EQ(fetch("http://[2001:db8::20]").code, kHttpError);
  EXPECT_EQ(dns_.count("denied") + denied_.connections() + denied6_.connections(), 0);
  gate.log().await({{"event", "dns"}, {"host", "denied.example"}, {"decision", "deny"}});
  EXPECT_EQ(run(curl("http://denied.example")).out, HttpOrigin::kGreeting) << "the control, from outside";
}

TEST_F(Attached, AConnectionThatNamesNoHostIsKnownByTheResolversAnswer) {
  const TcpOrigin origin("203.0.113.10:7000", [](Connection& peer) { peer.send("welcome\n"); });
  Serve gate(rules(), attach());
  EXPECT_EQ(run(container_.inside({"nc", "-d", "allowed.example", "7000"})).out, "welcome\n");
}

TEST_F(Attached, TheProxyPortIsInsideAndNoneIsOpenedOutsideUnlessAskedFor) {
  const TempDir folder;
  Process gate(Words{weir_path(), "serve", "-p", folder.write("policy.yaml", rules())} + attach());
  gate.await_output("listening on");
  EXPECT_EQ(fetch("http://allowed.example", {"--proxy", "127.0.0.1:61080"}).out, HttpOrigin::kGreeting);
  for (const auto* outside : {"127.0.0.1:61080", "127.0.0.1:3128"}) {
    EXPECT_EQ(run(curl("http://allowed.example", {"--proxy", outside})).code, kCannotConnect);
  }
}

TEST_F(Attached, CredentialsNeedNoAnonymousUnlessAPortIsOpenedOutside) {
  const auto text =
      rules() +
      "\ncredentials: [{name: A, from: {env: HOME}, placeholder: weir-stand-in, for: [allowed.example]}]\n";
  const TempDir folder;
  const auto serve = Words{weir_path(), "serve", "-p", folder.write("policy.yaml", text)} + attach();
  EXPECT_TRUE(run(serve + Words{"--listen", "127.0.0.1:0"}).mentions("--anonymous"));
  Process gate(serve);
  gate.await_output("listening on");
}

TEST_F(Attached, OtherUdpIsRefusedAtOnceAndRecorded) {
  Serve gate(rules(), attach());
  const auto sent = run(container_.inside({"bash", "-c", "echo hello > /dev/udp/203.0.113.10/443"}));
  EXPECT_TRUE(sent.mentions("Operation not permitted")) << sent;
  const auto record = gate.log().await({{"type", "udp"}});
  EXPECT_TRUE(record.matches(
      {{"decision", "deny"}, {"reason", "protocol"}, {"address", "203.0.113.10"}, {"port", "443"}}))
      << record;
}

TEST_F(Attached, NothingGetsOutOnceTheGateIsKilledAndANewOneTakesOver) {
  const TempDir folder;
  Process first(Words{weir_path(), "serve", "-p", folder.write("policy.yaml", rules())} + attach());
  first.await_output("listening on");
  EXPECT_EQ(fetch("http://allowed.example").out, HttpOrigin::kGreeting);
  first.signal(SIGKILL);
  first.wait();
  EXPECT_EQ(fetch("http://allowed.example").code, kCannotResolve);
  EXPECT_EQ(fetch("http://203.0.113.10").code, kCannotConnect);
  EXPECT_EQ(allowed_.connections(), 1);

  Serve second(rules(), attach());
  EXPECT_EQ(fetch("http://allowed.example").out, HttpOrigin::kGreeting);
  run(container_.inside({"bash", "-c", "echo hello > /dev/udp/203.0.113.10/443"}));
  second.log().await({{"type", "udp"}});
}

TEST_F(Attached, ASecondGateIsRefusedAndTheFirstGoesOn) {
  Serve gate(rules(), attach());
  const auto second = serve_on(container_.path());
  EXPECT_EQ(second.code, 2);
  EXPECT_TRUE(second.mentions("another gate")) << second;
  EXPECT_EQ(fetch("http://allowed.example").out, HttpOrigin::kGreeting);
}

TEST_F(Attached, ANamespaceWithALinkIsRefusedUntouchedWhateverTheLinkIsCalled) {
  for (const std::string name : {"eth0", "sit0"}) {
    if (run(container_.inside({"ip", "link", "add", name, "type", "bridge"})).mentions("File exists"))
      continue;
    const auto refused = serve_on(container_.path());
    EXPECT_EQ(refused.code, 2);
    EXPECT_TRUE(refused.mentions("another way out, the link " + name)) << refused;
    EXPECT_EQ(output_of(container_.inside({"ip", "-brief", "link", "show", "up"})), "");
    output_of(container_.inside({"ip", "link", "delete", name}));
  }
  const Serve control(rules(), attach());
}

TEST_F(Attached, WhatIsNoOtherNetworkNamespaceIsRefusedInWords) {
  const TempDir folder;
  ::mkfifo((folder / "fifo").c_str(), 0600);
  const Fields cases = {{folder / "missing", "No such file"},
                        {folder.write("file", ""), "not a network namespace"},
                        {folder / "fifo", "not a network namespace"},
                        {"/proc/self/ns/mnt", "not a network namespace"},
                        {"/proc/self/ns/net", "the gate's own"}};
  for (const auto& [path, words] : cases) {
    const auto refused = serve_on(path);
    EXPECT_EQ(refused.code, 2) << path;
    EXPECT_TRUE(refused.mentions(words)) << refused;
  }
}

using AttachedAsRoot = Outside;

TEST_F(AttachedAsRoot, ARootfulContainerIsServedToo) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root makes a namespace outside a user namespace";
  const Namespace container(Namespace::Kind::rootful);
  const Serve gate(rules(), {"--netns", container.path()});
  EXPECT_EQ(run(container.as_user(kAgentUid, curl("http://allowed.example"))).out, HttpOrigin::kGreeting);
}

}  // namespace
}  // namespace weir::lab
