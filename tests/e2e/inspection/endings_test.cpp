// Exchanges and connections that end early, from either side.
#include <csignal>

#include "tests/e2e/inspection/fixture.hpp"
#include "tests/e2e/inspection/http2_client.hpp"

namespace weir::lab {
namespace {

using Endings = Inspection;

TEST_F(Endings, ABodyThatRunsToTheCloseIsWholeOnlyWithCloseNotify) {
  const TcpOrigin origin(
      kApi.endpoint(),
      [](Connection& gate_side) {
        const auto asked = read_head(gate_side);
        gate_side.send("HTTP/1.1 200 OK\r\n\r\nso far");
        if (asked.target == "/cut") gate_side.close();
      },
      identity(kApi));
  start();
  EXPECT_EQ(run(curl() + Words{"https://api.example/whole"}).code, 0);
  EXPECT_NE(run(curl() + Words{"https://api.example/cut"}).code, 0);
  EXPECT_TRUE(log().await_end(log().await({{"path", "/cut"}})).has("error"));
}

TEST_F(Endings, AnUploadOverHttp2GoesOnAfterAnEarlyYesAndIsStoppedAfterAnEarlyNo) {
  const TcpOrigin origin(
      kApi.endpoint(),
      [](Connection& gate_side) {
        gate_side.send(response(read_head(gate_side).target == "/yes" ? 200 : 413));
        gate_side.read_to_end();
      },
      identity(kApi));
  start();
  Http2Client client(open(kApi, "h2"));
  const auto refused = client.start(Http2Client::head("POST /no", kApi.host), false);
  EXPECT_EQ(client.await(refused).status(), "413");
  EXPECT_TRUE(eventually([&] { return client.catch_up() && client.streams().at(refused).was_reset; }));

  const auto accepted = client.start(Http2Client::head("POST /yes", kApi.host), false);
  EXPECT_EQ(client.await(accepted).status(), "200");
  client.send(Http2Client::frame(Http2Client::kData, Http2Client::kEndStream, accepted, "the rest"));
  EXPECT_TRUE(eventually([&] { return contains(origin.received(), "the rest"); }));
}

TEST_F(Endings, AnUploadOverHttp2ArrivesWholeThoughItsClientHasLeft) {
  const TcpOrigin origin(
      kApi.endpoint(),
      [](Connection& gate_side) {
        read_head(gate_side);
        gate_side.send(response(200));
        gate_side.read_to_end();
      },
      identity(kApi));
  start();
  Http2Client client(open(kApi, "h2"));
  const auto stream = client.start(Http2Client::head("POST /", kApi.host), false);
  EXPECT_EQ(client.await(stream).status(), "200");
  client.send(Http2Client::frame(Http2Client::kData, Http2Client::kEndStream, stream, "the rest") +
              Http2Client::frame(Http2Client::kGoAway, 0, 0, big_endian(0, 8)));
  EXPECT_TRUE(eventually([&] { return origin.received().ends_with("the rest\r\n0\r\n\r\n"); }));
}

TEST_F(Endings, AnOriginThatRefusesAnUploadAndClosesIsStillHeard) {
  const TcpOrigin origin(
      kApi.endpoint(),
      [](Connection& gate_side) {
        read_head(gate_side);
        gate_side.read(100'000);
        gate_side.send(response(413, "too large"));
      },
      identity(kApi));
  start();
  const auto body = folder_.write("body", noise(8 << 20));
  for (int i = 0; i < 10; ++i) run(curl() + Words{"-H", "Expect:", "-T", body, "https://api.example/"});
  gate().serve().stop();
  EXPECT_EQ(log().all({{"event", "end"}, {"status", "502"}}).size(), 0U);
  EXPECT_EQ(log().all({{"event", "end"}, {"status", "413"}}).size(), 10U);
}

TEST_F(Endings, ARequestThatAnHttp2OriginRefusedUnreadIsSentAgain) {
  const auto origin = node_origin("h2");
  start();
  Http2Client client(open(kApi, "h2"));
  EXPECT_EQ(client.get(Http2Client::head("POST /refuse-once", kApi.host)).body, "hello");
  EXPECT_EQ(client.get(Http2Client::head("POST /refuse", kApi.host)).status(), "502");
}

TEST_F(Endings, AWebSocketOverHttp2OpensOnlyIfTheOriginSwitches) {
  const auto origin = origin_at(kApi, [](const Message& asked) {
    return asked.target == "/chat"
               ? "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
               : response(200, "a page");
  });
  start();
  Http2Client client(open(kApi, "h2"));
  const auto status_of = [&](const std::string& path) {
    const auto stream =
        client.start(Http2Client::head("CONNECT " + path, kApi.host, {{":protocol", "websocket"}}), false);
    eventually([&] { return client.catch_up() && client.streams().contains(stream); });
    return client.streams().at(stream).status();
  };
  EXPECT_EQ(status_of("/chat"), "200");
  EXPECT_EQ(status_of("/page"), "502");
}

TEST_F(Endings, AGateThatDrainsSaysGoodbyeOverHttp2) {
  const auto origin = origin_at(kApi);
  start();
  auto connection = open(kApi, "h2");
  std::string heard;
  connection.observe([&](std::string_view bytes) { heard += bytes; });
  Http2Client client(std::move(connection));
  EXPECT_EQ(client.get(Http2Client::head("GET /", kApi.host)).status(), "200");
  gate().process().signal(SIGTERM);
  EXPECT_TRUE(eventually([&] { return !client.catch_up(); }));
  const auto last_stream_and_no_error = big_endian(1, 4) + big_endian(0, 4);
  EXPECT_TRUE(contains(heard, Http2Client::frame(Http2Client::kGoAway, 0, 0, last_stream_and_no_error)));
}

}  // namespace
}  // namespace weir::lab
