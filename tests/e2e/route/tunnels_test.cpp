// Tunnels: how they open, how their first bytes are judged, and how faithfully they relay.
#include <fmt/core.h>
#include <sys/socket.h>

#include <atomic>
#include <thread>

#include "base/result.hpp"
#include "tests/e2e/route/fixture.hpp"

namespace weir::lab {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

const Place kService = kSite.on(7000);

std::string sized(const std::string& bytes, int length_size) {
  return big_endian(bytes.size(), length_size) + bytes;
}

// A ClientHello whose server name, if it has one, comes behind `padding` bytes of other extensions.
std::string client_hello(const std::string& name, std::size_t padding = 0) {
  auto extensions = big_endian(21, 2) + sized(std::string(padding, '\0'), 2);
  if (!name.empty()) extensions += big_endian(0, 2) + sized(sized('\0' + sized(name, 2), 2), 2);
  return '\1' + sized("\3\3" + noise(32) + '\0' + sized("\x13\x01", 2) + "\1\0"s + sized(extensions, 2), 3);
}

std::string tls_record(const std::string& handshake) {
  return "\x16\3\1" + sized(handshake, 2);
}

bool is_access_denied_alert(const std::string& bytes) {
  return bytes.starts_with("\x15\3") && bytes.ends_with("\0\2\2\x31"s);
}

using Tunnels = DoorTest;
WEIR_AT_DOORS(Tunnels, Door::connect, Door::socks, Door::capture);

TEST_P(Tunnels, AfterTheClientsHalfCloseItStillGetsEveryByte) {
  const auto reply = noise(1 << 20);
  start();
  for (const auto& place : {kService, kSite6.on(7000)}) {
    const TcpOrigin origin(place.endpoint(), [&](Connection& client) {
      if (client.read_to_end() == "\1question" && !client.was_reset()) client.send(reply);
    });
    auto connection = gate().open(place);
    connection.send("\1question");
    connection.shut_write();
    EXPECT_TRUE(connection.read_to_end() == reply);
    const auto end = log().await_end(record({{"event", "connect"}, {"host", place.host}}));
    EXPECT_TRUE(end.matches({{"bytes_up", "9"}, {"bytes_down", "1048576"}, {"error", ""}})) << end;
  }
}

TEST_P(Tunnels, AfterTheOriginsHalfCloseAnUploadGoesOnAndIsCounted) {
  const auto upload = '\1' + noise(999'999);
  const TcpOrigin origin(kService.endpoint(), [](Connection& client) {
    client.read(1);
    client.shut_write();
    client.read_to_end();
  });
  start();
  auto connection = gate().open(kService);
  connection.send(upload.substr(0, 10));
  EXPECT_TRUE(connection.at_end());
  connection.send(upload.substr(10));
  connection.shut_write();
  EXPECT_EQ(log().await_end(record({{"event", "connect"}}))["bytes_up"], "1000000");
  EXPECT_TRUE(eventually([&] { return origin.received() == upload; }));
}

TEST_P(Tunnels, AProtocolInWhichTheServerSpeaksFirstDoesNotStall) {
  const TcpOrigin origin(kService.endpoint(), [](Connection& client) {
    client.send("220 ready\r\n");
    echo(client);
  });
  start(fmt::format("{}\ntimeouts: {{head: 5m}}", kAllowSite));
  auto connection = gate().open(kService);
  EXPECT_EQ(connection.read_until("\n"), "220 ready\r\n");
  connection.send("EHLO box\r\n");
  EXPECT_EQ(connection.read_until("\n"), "EHLO box\r\n");
  EXPECT_EQ(record({{"event", "connect"}})["host"], kSite.host);
}

TEST_P(Tunnels, AResetAfterAFinishedTransferIsNoError) {
  const TcpOrigin origin(kService.endpoint(), echo);
  start();
  auto connection = gate().open(kService);
  connection.send("\1done");
  connection.read(5);
  connection.reset();
  const auto end = log().await_end(record({{"event", "connect"}}));
  EXPECT_FALSE(end.has("error")) << end;
}

TEST_P(Tunnels, AnOriginsResetDoesNotLookLikeACleanEnd) {
  const TcpOrigin origin(kService.endpoint(), [](Connection& client) {
    client.read(2);
    client.reset();
  });
  start();
  auto connection = gate().open(kService);
  connection.send("\1?");
  EXPECT_EQ(connection.read_to_end(), "");
  EXPECT_TRUE(connection.was_reset());
}

TEST_P(Tunnels, ALongClientHelloIsReadAcrossWritesAndRecordsAndPassesUnchanged) {
  const auto place = kSite.on(443);
  const TcpOrigin origin(place.endpoint(), echo);
  start();
  const auto hello = client_hello(kSite.host, 2030);
  const auto whole = tls_record(hello);
  const std::vector<std::pair<std::string, std::string>> ways = {
      {whole.substr(0, 1400), whole.substr(1400)},
      {tls_record(hello.substr(0, 1000)) + tls_record(hello.substr(1000)), ""}};
  for (const auto& [first, second] : ways) {
    // A captured client has not looked the name up, so only the hello can tell it.
    auto connection = GetParam() == Door::capture ? gate().connect(place.endpoint()) : gate().open(place);
    connection.send(first);
    if (!second.empty()) std::this_thread::sleep_for(200ms);
    connection.send(second);
    EXPECT_TRUE(connection.read(first.size() + second.size()) == first + second);
  }
  EXPECT_EQ(record({{"event", "connect"}})["host"], kSite.host);
}

TEST_P(Tunnels, AClientHelloForADeniedNameNeverReachesTheOriginHoweverItIsCut) {
  const auto place = kSite.on(443);
  const TcpOrigin origin(place.endpoint(), echo);
  start();
  const auto hello = client_hello(kOther.host, 2030);
  for (const auto& bytes :
       {tls_record(hello), tls_record(hello.substr(0, 2)) + tls_record(hello.substr(2))}) {
    auto connection = gate().open(place);
    connection.send(bytes.substr(0, 1400));
    std::this_thread::sleep_for(20ms);
    connection.send(bytes.substr(1400));
    EXPECT_TRUE(is_access_denied_alert(connection.read_to_end()));
  }
  record({{"decision", "deny"}, {"reason", GetParam() == Door::capture ? "not-allowed" : "name-mismatch"}});
  EXPECT_EQ(origin.received(), "");
}

TEST_P(Tunnels, AClientHelloWithoutANamePasses) {
  const auto place = kSite.on(443);
  const TcpOrigin origin(place.endpoint(), echo);
  start();
  auto connection = gate().open(place);
  const auto hello = tls_record(client_hello(""));
  connection.send(hello);
  EXPECT_TRUE(connection.read(hello.size()) == hello);
  record({{"decision", "allow"}, {"host", kSite.host}});
}

TEST_P(Tunnels, RealTlsRunsEndToEndWithTheOriginsOwnCertificate) {
  const Authority authority;
  const auto identity = authority.issue({kSite6.host});
  const HttpOrigin origin(kSite6.on(443).endpoint(), {}, identity);
  start();
  auto connection = gate().open(kSite6.on(443));
  connection.start_tls(kSite6.host, authority.root().certificate);
  EXPECT_EQ(connection.peer_certificate(), read_text(identity.certificate));
  EXPECT_EQ(round_trip(connection, request("GET /", kSite6.host)).body, HttpOrigin::kGreeting);
}

TEST_P(Tunnels, NoPreludeGetsARequestForAnotherHostPastTheWebsPorts) {
  start();
  for (const auto& place : {kSite, kSite.on(443)}) {
    const HttpOrigin origin(place.endpoint());
    std::vector<Connection> connections;
    for (const auto& prelude : {"\1"s, "\0"s, " "s, "\r\n"s, "\n"s, "\r\n\r\n"s, "G"s, ""s}) {
      connections.push_back(gate().open(place));
      connections.back().send(prelude);
    }
    if (place.port == 80) std::this_thread::sleep_for(1s);
    for (auto& connection : connections) {
      connection.send(request("GET /", kOther.host, "Connection: close\r\n"));
      EXPECT_FALSE(contains(connection.read_to_end(), HttpOrigin::kGreeting));
    }
    EXPECT_EQ(origin.received(), "");
    record({{"decision", "deny"}, {"reason", "protocol"}, {"port", std::to_string(place.port)}});
    EXPECT_EQ(gate().fetch(place).body, HttpOrigin::kGreeting);
  }
}

TEST_P(Tunnels, AnotherProtocolOnTheWebsPortsNeedsProtocolAny) {
  const TcpOrigin strict(kSite.on(443).endpoint(), echo);
  const TcpOrigin open(kOther.on(443).endpoint(), echo);
  start(R"(allow: [site.example, {rule: "other.example:443", protocol: any}])");
  for (const auto& place : {kSite, kOther}) {
    auto connection = gate().open(place.on(443));
    connection.send("SSH-2.0-lab\r\n");
    EXPECT_EQ(connection.read_some() == "SSH-2.0-lab\r\n", place.host == kOther.host);
  }
  record({{"reason", "protocol"}, {"host", kSite.host}});
  EXPECT_EQ(strict.received(), "");
}

using Connect = DoorTest;
WEIR_AT_DOORS(Connect, Door::connect);

TEST_P(Connect, TheHeadMayComeInAnyPiecesAndWithBytesBehindIt) {
  const TcpOrigin origin(kService.endpoint(), echo);
  start();
  const auto usual = request("CONNECT site.example:7000", "site.example:7000") + "\1early";
  const std::vector<std::pair<std::string, std::size_t>> ways = {
      {usual, 1}, {usual, usual.size()}, {"CONNECT site.example:7000 HTTP/1.0\r\n\r\n\1early", 100}};
  for (const auto& [bytes, piece] : ways) {
    auto connection = gate().connect_to_proxy();
    for (std::size_t at = 0; at < bytes.size(); at += piece) {
      connection.send(bytes.substr(at, piece));
      std::this_thread::sleep_for(1ms);
    }
    EXPECT_EQ(read_head(connection).status, 200);
    EXPECT_EQ(connection.read(6), "\1early");
  }
}

TEST_P(Connect, AServerNameOtherThanTheTunnelsIsAMismatchEvenIfItIsAllowed) {
  const TcpOrigin origin(kSite.on(443).endpoint(), echo);
  start();
  auto connection = gate().open(kSite.on(443));
  connection.send(tls_record(client_hello(kSite6.host)));
  EXPECT_TRUE(is_access_denied_alert(connection.read_to_end()));
  record({{"reason", "name-mismatch"}});
  EXPECT_EQ(origin.received(), "");
}

TEST_P(Connect, OnlySilenceBothWaysCountsAsIdle) {
  const TcpOrigin origin(kService.endpoint(), [](Connection& client) {
    for (int line = 0; line < 8; ++line, std::this_thread::sleep_for(200ms)) client.send("tick\n");
    client.read_to_end();
  });
  start(fmt::format("{}\ntimeouts: {{idle: 1s}}", kAllowSite));
  auto connection = gate().open(kService);
  EXPECT_EQ(connection.read_to_end().size(), 8 * "tick\n"s.size());
  EXPECT_TRUE(log().await_end(record({{"event", "connect"}})).has("error"));
}

TEST_P(Connect, AClientThatDoesNotReadHoldsTheOriginBack) {
  constexpr std::size_t kTotal = std::size_t{256} << 20;
  const auto piece = noise(1 << 16);
  std::atomic<std::size_t> sent = 0;
  const TcpOrigin origin(kService.endpoint(), [&](Connection& client) {
    while (sent < kTotal && client.send(piece)) sent += piece.size();
  });
  start();
  auto connection = gate().open(kService);
  connection.read(1);
  for (std::size_t before = 0; std::exchange(before, sent) != sent;) std::this_thread::sleep_for(100ms);
  const std::size_t held_at = sent;
  EXPECT_LT(held_at, kTotal / 2);
  while (sent == held_at) connection.read(piece.size());
}

using Socks = DoorTest;
WEIR_AT_DOORS(Socks, Door::socks);

TEST_P(Socks, TheGreetingTheRequestAndTheFirstBytesMayShareOneWrite) {
  const TcpOrigin origin(kService.endpoint(), echo);
  start();
  auto connection = gate().connect_to_proxy();
  connection.send("\5\2\1\0"s + socks_request(kService) + "\1early");
  EXPECT_EQ(connection.read(2), "\5\0"s);
  EXPECT_EQ(read_socks_reply(connection), 0);
  EXPECT_EQ(connection.read(6), "\1early");
}

TEST_P(Socks, EachRefusalHasItsReplyCode) {
  start();
  EXPECT_EQ(gate().fetch(kOther).socks_error, 2) << "not allowed by the rules";
  EXPECT_EQ(gate().fetch(kSite).socks_error, 5) << "connection refused";
  for (const int bind_or_associate : {2, 3}) {
    auto connection = gate().connect_to_proxy();
    connection.send("\5\1\0"s + socks_request(kSite, bind_or_associate));
    connection.read(2);
    EXPECT_EQ(read_socks_reply(connection), 7) << "command not supported";
  }
  auto gssapi_only = gate().connect_to_proxy();
  gssapi_only.send("\5\1\1");
  EXPECT_EQ(gssapi_only.read_to_end(), "\5\xff");
}

using Capture = DoorTest;
WEIR_AT_DOORS(Capture, Door::capture);

TEST_P(Capture, TheGateDialsItsOwnAddressForANameAndNotTheClients) {
  const Authority authority;
  const auto identity = authority.issue({kSite.host});
  const HttpOrigin real(kSite.on(443).endpoint(), {}, identity);
  const HttpOrigin other(kOther.on(443).endpoint(), {}, identity);
  const Words curl = {"curl",
                      "-sS",
                      "--noproxy",
                      "*",
                      "--cacert",
                      "ca.pem",
                      "--resolve",
                      "site.example:443:" + kOther.address,
                      "https://site.example/"};
  Box box(policy(kAllowSite));
  box.work().write("ca.pem", read_text(authority.root().certificate));
  EXPECT_EQ(box.run(curl).out, HttpOrigin::kGreeting);
  EXPECT_EQ(real.requests().size(), 1U);
  EXPECT_EQ(other.connections(), 0);
  box.log().await({{"via", "capture"}, {"host", kSite.host}, {"address", kSite.address}});

  output_of(curl, {.cwd = box.work().path()});
  EXPECT_EQ(other.requests().size(), 1U);
}

TEST_P(Capture, AConnectionAimedAtLinkLocalIsMetadataWhateverItSays) {
  const HttpOrigin site(kSite.endpoint());
  start();
  expect_denied(kNearby.named(kSite.host), "metadata");
  EXPECT_EQ(site.connections(), 0);
}

TEST_P(Capture, ADeniedConnectionThatIsNeitherTlsNorHttpIsReset) {
  const TcpOrigin origin(kOther.on(7000).endpoint(), echo);
  start();
  for (const auto& first_bytes : {"\1hello"s, ""s}) {
    auto connection = gate().connect(origin.address());
    connection.send(first_bytes);
    EXPECT_EQ(connection.read_to_end(), "");
    EXPECT_TRUE(connection.was_reset());
  }
  record({{"reason", "not-allowed"}, {"port", "7000"}});
  EXPECT_EQ(origin.connections(), 0);
}

// A client that names another host within 100 ms is judged by that name. One that is slower is denied, so on
// a busy machine this takes more than one attempt.
TEST_P(Capture, ATunnelThatWasDialledForASilentClientGivesWayToTheHostThatItNames) {
  const TcpOrigin guessed(kService.endpoint(), echo);
  const TcpOrigin named(kOther.on(7000).endpoint(), echo);
  start(R"(allow: ["site.example:7000", "other.example:7000"])");
  const auto say_once_dialled = [&](const std::string& bytes) {
    const auto before = guessed.connections();
    auto connection = gate().open(kService);
    EXPECT_TRUE(eventually([&] { return guessed.connections() > before; }));
    connection.send(bytes);
    return connection.read_some();
  };
  const auto hello = tls_record(client_hello(kOther.host));
  EXPECT_TRUE(eventually([&] { return say_once_dialled(hello) == hello; }));
  record({{"event", "end"},
          {"host", kSite.host},
          {"detail", "unused, as the client went on to name another host"}});
  EXPECT_TRUE(named.received() == hello);

  EXPECT_TRUE(is_access_denied_alert(say_once_dialled(tls_record(client_hello("denied.example")))));
  EXPECT_TRUE(is_access_denied_alert(say_once_dialled(tls_record("\1\0\0\1x"s))));
  EXPECT_TRUE(say_once_dialled(request("GET /", "denied.example:7000")).starts_with("HTTP/1.1 403"));
  EXPECT_EQ(guessed.received(), "");
}

TEST_P(Capture, ATunnelThatWasDialledForOneHostDoesNotPayForAnother) {
  const TcpOrigin guessed(kService.endpoint(), echo);
  const auto get = request("GET /", "other.example:7000"), hello = tls_record(client_hello(kOther.host));
  for (const auto& trial : {std::pair("requests", get), {"connections", get}, {"connections", hello}}) {
    const TcpOrigin named(kOther.on(7000).endpoint(), [](Connection& client) {
      client.read_some();
      client.send("HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n");
    });
    start(fmt::format(R"(allow: ["site.example:7000", {{rule: "other.example:7000", limits: {{{}: 1}}}}])",
                      trial.first));
    const auto is_served = [&] {
      const auto before = guessed.connections();
      auto connection = gate().open(kService);
      EXPECT_TRUE(eventually([&] { return guessed.connections() > before; }));
      connection.send(trial.second);
      return connection.read_some().starts_with("HTTP/1.1 204");
    };
    EXPECT_TRUE(eventually(is_served));
    EXPECT_FALSE(is_served()) << trial.first;
  }
}

TEST_P(Capture, TheFirstRequestOfASlowClientTakesTheConnectionThatWasDialledForIt) {
  const HttpOrigin origin(kService.endpoint());
  start(R"(allow: [{rule: "site.example:7000", limits: {requests: 1, connections: 1}}])");
  auto connection = gate().open(kService);
  ASSERT_TRUE(eventually([&] { return origin.connections() == 1; }));
  EXPECT_EQ(round_trip(connection, request("GET /", kService.authority())).body, HttpOrigin::kGreeting);
  record({{"event", "request"}, {"decision", "allow"}});
  EXPECT_EQ(origin.connections(), 1);
}

TEST_P(Capture, AServersGreetingDoesNotWaitForTheClientToNameAHost) {
  const TcpOrigin origin(kService.endpoint(), [](Connection& client) { client.send("220 ready\r\n"); });
  start();
  gate().open(kService).read_until("\n");
  // The quickest attempt counts.
  EXPECT_TRUE(eventually([&] {
    const auto before = Clock::now();
    gate().connect(kService.endpoint()).read_until("\n");
    return Clock::now() - before < 90ms;
  }));
}

TEST_P(Capture, AnAddressIsNamedOnlyOnceTheResolverHasGivenIt) {
  const TcpOrigin origin(kService.endpoint(), echo);
  start();
  auto unasked = gate().connect(kService.endpoint());
  unasked.send("\1hello");
  EXPECT_EQ(unasked.read_some(), "");
  auto asked = gate().open(kService);
  asked.send("\1hello");
  EXPECT_EQ(asked.read_some(), "\1hello");
}

}  // namespace
}  // namespace weir::lab
