// HTTP/1.1 and HTTP/2 in each pairing at an inspected host, and what rides on them.
#include <fmt/core.h>

#include <csignal>
#include <thread>

#include "base/text.hpp"
#include "tests/e2e/inspection/fixture.hpp"
#include "tests/e2e/inspection/http2_client.hpp"

namespace weir::lab {
namespace {

using namespace std::chrono_literals;

// Whether the client speaks HTTP/2, and whether the origin does.
class Pairing : public Inspection, public testing::WithParamInterface<std::tuple<bool, bool>> {
 protected:
  Pairing() { start(); }
  static bool client_has_h2() { return std::get<0>(GetParam()); }
  static bool origin_has_h2() { return std::get<1>(GetParam()); }
  Words fetch(const std::string& path) {
    return curl() + Words{client_has_h2() ? "--http2" : "--http1.1", "https://api.example" + path};
  }

  Process origin_ = node_origin(origin_has_h2() ? "h2" : "http/1.1");
};
INSTANTIATE_TEST_SUITE_P(, Pairing, testing::Combine(testing::Bool(), testing::Bool()), [](const auto& test) {
  return fmt::format("h{}_to_h{}", std::get<0>(test.param) ? 2 : 1, std::get<1>(test.param) ? 2 : 1);
});

TEST_P(Pairing, CarriesHeadersLargeBodiesAndTrailersAndDropsAltSvc) {
  const auto described =
      run(fetch("/describe") + Words{"-H", "Cookie: a=1; b=2", "-w", "%{stderr}%{http_version}"});
  EXPECT_EQ(described.err, client_has_h2() ? "2" : "1.1");
  const auto seen = Json::parse(described.out);
  EXPECT_EQ(seen["headers"]["cookie"], "a=1; b=2");
  // The gate may keep to HTTP/1.1 for a client that does.
  EXPECT_TRUE(seen["httpVersion"] == (origin_has_h2() ? "2.0" : "1.1") || !client_has_h2()) << seen;

  // Many times any window, both ways.
  const auto body = noise(4 << 20);
  const auto mirrored =
      run(fetch("/mirror") + Words{"--data-binary", "@-", "-D", folder_ / "head"}, {.input = body});
  EXPECT_TRUE(mirrored.out == body) << mirrored.err;
  const auto fields = ascii_lower(folder_.read("head"));
  EXPECT_TRUE(contains(fields, "x-sum: 7") && !contains(fields, "alt-svc")) << fields;
  const auto end = log().await_end(log().await({{"path", "/mirror"}}));
  for (const auto* count : {"bytes_up", "bytes_down"}) EXPECT_GE(end[count].number(), std::ssize(body));
}

TEST_P(Pairing, DeliversAnEventAtOnceAndPassesOnEachSidesEarlyEnd) {
  Process listener(fetch("/events") + Words{"-N"});
  listener.await_output("data: first\n\n");
  listener.signal(SIGKILL);
  origin_.await_output("the listener left");

  const auto broken = run(fetch("/broken"));
  EXPECT_NE(broken.code, 0) << broken;
  EXPECT_TRUE(log().await_end(log().await({{"path", "/broken"}})).has("error"));
}

class Protocols : public Inspection, public testing::WithParamInterface<std::string> {
 protected:
  Protocols() { start(); }
  Process origin_ = node_origin(GetParam());
};
INSTANTIATE_TEST_SUITE_P(, Protocols, testing::Values("h2", "http/1.1"),
                         [](const auto& test) { return test.param == "h2" ? "to_h2" : "to_h1"; });

TEST_P(Protocols, ARequestsCookieCrumbsAndTrailersArrive) {
  Http2Client client(open(kApi, "h2"));
  const auto stream = client.start(
      Http2Client::head("POST /describe", kApi.host, {{"cookie", "a=1"}, {"cookie", "b=2"}}), false);
  client.send(Http2Client::frame(Http2Client::kData, 0, stream, "body") +
              Http2Client::head_frames(stream, Http2Client::encode({{"x-sum", "7"}})));
  const auto seen = Json::parse(client.await(stream).body);
  EXPECT_EQ(seen["headers"]["cookie"], "a=1; b=2");
  EXPECT_EQ(seen["trailers"]["x-sum"], "7");
}

TEST_P(Protocols, AStreamThatIsNotReadHoldsItsOriginBackAndNoOtherStream) {
  Http2Client client(open(kApi, "h2"));
  client.send(Http2Client::frame(Http2Client::kWindowUpdate, 0, 0, big_endian(1 << 30, 4)));
  const auto stalled = client.start(Http2Client::head("GET /endless", kApi.host));
  origin_.await_output("sent ");
  std::string progress;
  for (std::string before = "-"; before != progress; std::this_thread::sleep_for(100ms)) {
    before = std::exchange(progress, origin_.so_far().out);
    ASSERT_LT(std::stol(progress.substr(progress.rfind("sent ") + 5)), 64 << 20);
  }
  EXPECT_EQ(client.get(Http2Client::head("GET /", kApi.host)).body, "hello");
  constexpr std::size_t kFirstWindow = 65535;
  EXPECT_LE(client.streams().at(stalled).body.size(), kFirstWindow);
}

TEST_P(Protocols, AWebSocketWorksAfterOrdinaryRequests) {
  EXPECT_EQ(Http2Client(open(kApi, "h2")).get(Http2Client::head("GET /", kApi.host)).body, "hello");
  auto connection = open(kApi, "http/1.1");
  EXPECT_EQ(
      round_trip(connection, request("GET /chat", kApi.host, "Connection: Upgrade\r\nUpgrade: websocket\r\n"))
          .status,
      101);
  for (const auto& frames : {std::string("\x81\2hi"), noise(50'000)}) {
    connection.send(frames);
    EXPECT_TRUE(connection.read(frames.size()) == frames);
  }
}

TEST_F(Inspection, ManyStreamsShareFewConnectionsToAnHttp2Origin) {
  const auto origin = node_origin("h2");
  start();
  const auto ports = [&](Http2Client& client) {
    return Json::parse(client.get(Http2Client::head("GET /describe", kApi.host)).body)["port"].text();
  };
  Http2Client first(open(kApi, "h2")), second(open(kApi, "h2"));
  const auto port = ports(first);
  for (int i = 0; i < 20; ++i) first.start(Http2Client::head("GET /events", kApi.host));
  EXPECT_EQ(ports(first), port);
  EXPECT_EQ(ports(second), port);
}

TEST_F(Inspection, GrpcStreamsBothWaysAndKeepsItsStatusInABox) {
  if (run({"python3", "-c", "import grpc"}).code != 0) GTEST_SKIP() << "Python's grpc is not installed";
  const auto origin = node_origin("h2");
  const auto* client = R"(
import grpc, os, queue
channel = grpc.secure_channel("api.example:443", grpc.ssl_channel_credentials())
outbox = queue.Queue()
call = channel.stream_stream("/lab.Echo/Chat")(iter(outbox.get, None), metadata=[("authorization", os.environ["TOKEN"])])
for message in (b"one", b"two" * 300000):
    outbox.put(message)
    print(next(call) == message)
outbox.put(None)
print(list(call), call.code().name, dict(call.trailing_metadata())["x-sum"])
for method in ("/lab.Echo/Fail", "/lab.Admin/Drop"):
    print(channel.unary_unary(method).future(b"").exception().code().name)
)";
  Box box(box_policy("allow: [POST api.example/lab.Echo]"), {"--secret", "TOKEN@api.example"});
  const auto outcome = box.run({"python3", "-c", client}, {.env = {"TOKEN=" + kSecret}});
  EXPECT_EQ(outcome.out, "True\nTrue\n[] OK 7\nNOT_FOUND\nPERMISSION_DENIED\n") << outcome;
  EXPECT_FALSE(origin.so_far().mentions("lab.Admin"));
}

}  // namespace
}  // namespace weir::lab
