// Plain HTTP, which is judged and relayed request by request behind every door.
#include <fmt/core.h>

#include <atomic>
#include <thread>

#include "base/text.hpp"
#include "tests/e2e/route/fixture.hpp"

namespace weir::lab {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kChunked = "Transfer-Encoding: chunked\r\n";

std::string echo_target(const Message& request) {
  return response(200, request.target);
}

class Http : public DoorTest {
 protected:
  // Starts the gate and opens a connection to kSite, whose origin must be listening by now.
  void open(std::string_view network = kAllowSite) {
    start(network);
    client_.emplace(gate().open(kSite));
  }
  std::string bytes_of(std::string_view line, std::string_view headers = {}, std::string_view body = {}) {
    return gate().request(line, kSite, headers, body);
  }
  Message ask(std::string_view line, std::string_view headers = {}, std::string_view body = {}) {
    return round_trip(*client_, bytes_of(line, headers, body));
  }
  Json end_of(const std::string& path) {
    return log().await_end(record({{"event", "request"}, {"path", path}}));
  }

  std::optional<Connection> client_;
};
// Behind SOCKS5 it is the same tunnel as behind CONNECT.
WEIR_AT_DOORS(Http, Door::http, Door::connect, Door::capture);

TEST_P(Http, ThePathReachesTheOriginByteForByteAndTheQueryStaysOutOfTheLog) {
  const HttpOrigin origin(kSite.endpoint(), echo_target);
  open();
  for (const std::string path : {"/@scope%2fpkg", "/a//b/%7Ec;d=1", "/caf%C3%A9/", "/find?q=%2F+private&x"})
    EXPECT_EQ(ask("GET " + path).body, path);
  EXPECT_EQ(record({{"path", "/find"}})["query_bytes"], "15");
  EXPECT_FALSE(contains(log().text(), "private"));
  EXPECT_EQ(end_of("/@scope%2fpkg")["status"], "200");
  EXPECT_EQ(origin.connections(), 1);
}

TEST_P(Http, LengthsAreKeptAndNoBodyOrHeaderIsInvented) {
  const HttpOrigin origin(kSite.endpoint(), [](const Message& request) -> std::string {
    if (request.target == "/204") return "HTTP/1.1 204 No Content\r\n\r\n";
    if (request.target == "/304") return "HTTP/1.1 304 Not Modified\r\nContent-Length: 5\r\n\r\n";
    return "HTTP/1.1 200\r\nContent-Length: 5\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\n\r\nhello";
  });
  open();
  for (const auto& [line, length] : Fields{{"HEAD /", "5"}, {"GET /204", ""}, {"GET /304", "5"}}) {
    client_->send(bytes_of(line));
    const auto head = read_head(*client_);
    EXPECT_EQ(head.header("Content-Length"), length) << head;
    EXPECT_EQ(head.header("Transfer-Encoding"), "") << head;
  }
  const auto last = ask("GET /");
  EXPECT_TRUE(last.head.starts_with("HTTP/1.1 200")) << last;
  EXPECT_EQ(last.header("Content-Length"), "5");
  EXPECT_TRUE(contains(last.head, "Set-Cookie: a=1\r\nSet-Cookie: b=2\r\n")) << last;
  EXPECT_EQ(last.body, "hello");
  for (const auto* name : {"accept-encoding", "transfer-encoding", "content-length", "x-forwarded-for"})
    EXPECT_FALSE(contains(ascii_lower(origin.received()), name)) << name;
}

TEST_P(Http, HopByHopFieldsAreRemovedBothWays) {
  const HttpOrigin origin(kSite.endpoint(), [](auto&) {
    return response(200, "", "Connection: X-Hop\r\nX-Hop: 1\r\nKeep-Alive: timeout=77\r\nX-End: 2\r\n");
  });
  open();
  const auto answer = ask("GET /",
                          "Connection: keep-alive, X-Hop\r\nX-Hop: 1\r\nKeep-Alive: timeout=77\r\n"
                          "Proxy-Connection: keep-alive\r\nProxy-Authorization: Basic dTpw\r\nX-End: 2\r\n");
  for (const auto& message : {origin.requests().at(0), answer}) {
    EXPECT_EQ(message.header("X-End"), "2");
    for (const auto* gone : {"X-Hop", "timeout=77", "Proxy-"})
      EXPECT_FALSE(contains(message.head, gone)) << message;
  }
}

TEST_P(Http, LargeBodiesPassBothWaysInEitherFramingAndAreCounted) {
  const auto body = noise(1'000'000);
  const auto chunks = chunk(body.substr(0, 1)) + chunk(body.substr(1)) + "0\r\nX-Sum: 7\r\n\r\n";
  const HttpOrigin origin(kSite.endpoint(), [&](const Message& request) {
    return request.target == "/sized" ? response(200, request.body)
                                      : fmt::format("HTTP/1.1 200 OK\r\n{}\r\n", kChunked) + chunks;
  });
  open();
  EXPECT_TRUE(ask("PUT /sized", "", body).body == body);
  const auto chunked = round_trip(*client_, bytes_of("PUT /chunked", kChunked) + chunks);
  for (const auto& message : {chunked, origin.requests().at(1)}) {
    EXPECT_TRUE(message.body == body);
    EXPECT_EQ(message.trailers, "X-Sum: 7\r\n");
  }
  for (const auto* path : {"/sized", "/chunked"}) {
    const auto end = end_of(path);
    for (const auto* count : {"bytes_up", "bytes_down"})
      EXPECT_TRUE(end[count].number() >= 1'000'000 && end[count].number() < 1'005'000) << end;
  }
}

TEST_P(Http, EachPieceOfAResponseArrivesAtOnceWhateverItsTypeAndFraming) {
  const Fields framings = {
      {"Content-Type: text/event-stream\r\nTransfer-Encoding: chunked", chunk("data: 1\n\n")},
      {"Content-Type: application/json\r\nContent-Length: 1000000", "data: 1\n\n"},
      {"Content-Type: application/octet-stream\r\nConnection: close", "data: 1\n\n"}};
  const TcpOrigin origin(kSite.endpoint(), [&](Connection& client) {
    const auto& [headers, event] = framings.at(std::stoul(read_message(client).target.substr(1)));
    client.send("HTTP/1.1 200 OK\r\n" + headers + "\r\n\r\n" + event);
    client.read_to_end();
  });
  start();
  for (std::size_t i = 0; i < framings.size(); ++i) {
    auto connection = gate().open(kSite);
    connection.send(bytes_of(fmt::format("GET /{}", i)));
    EXPECT_EQ(read_head(connection).status, 200);
    EXPECT_NO_THROW(connection.read_until("data: 1\n\n"));
  }
}

TEST_P(Http, EachPieceOfARequestBodyArrivesAtOnce) {
  const HttpOrigin origin(kSite.endpoint());
  open();
  client_->send(bytes_of("POST /", kChunked) + chunk("first piece"));
  EXPECT_TRUE(eventually([&] { return contains(origin.received(), "first piece"); }));
  EXPECT_EQ(round_trip(*client_, chunk("")).status, 200);
  EXPECT_EQ(round_trip(*client_, bytes_of("POST /empty", kChunked) + chunk("")).status, 200);
}

TEST_P(Http, ABodyThatEndsWithTheConnectionArrivesWholeAndACutOneLooksCut) {
  const auto body = noise(300'000);
  const TcpOrigin origin(kSite.endpoint(), [&](Connection& client) {
    client.send(read_message(client).target == "/whole"
                    ? "HTTP/1.0 200 OK\r\n\r\n" + body
                    : fmt::format("HTTP/1.1 200 OK\r\n{}\r\n{}", kChunked, chunk("half")));
  });
  start();
  EXPECT_TRUE(gate().fetch(kSite, "/whole").body == body);
  auto connection = gate().open(kSite);
  connection.send(bytes_of("GET /cut"));
  const auto received = connection.read_to_end();
  EXPECT_FALSE(received.ends_with("\r\n0\r\n\r\n")) << received;
  EXPECT_TRUE(end_of("/cut").has("error"));
}

TEST_P(Http, AClientThatShutsItsWriteSideStillGetsTheResponse) {
  const auto body = noise(1 << 20);
  const HttpOrigin origin(kSite.endpoint(), [&](auto&) { return response(200, body); });
  open();
  client_->send(bytes_of("GET /"));
  client_->shut_write();
  EXPECT_TRUE(read_message(*client_).body == body);
}

TEST_P(Http, AResetAfterAFinishedTransferIsNoError) {
  const HttpOrigin origin(kSite.endpoint());
  open();
  ask("GET /");
  client_->reset();
  for (const auto& allowed : log().all({{"decision", "allow"}, {"via", to_string(GetParam())}}))
    EXPECT_FALSE(log().await_end(allowed).has("error")) << log().text();
  EXPECT_EQ(end_of("/")["status"], "200");
}

TEST_P(Http, AClientThatResetsWhileTheOriginIsSilentEndsTheOriginsConnection) {
  std::atomic<bool> ended = false;
  const TcpOrigin origin(kSite.endpoint(), [&](Connection& client) {
    client.read_to_end();
    ended = true;
  });
  open();
  client_->send(bytes_of("GET /silent"));
  ASSERT_TRUE(eventually([&] { return contains(origin.received(), "/silent"); }));
  EXPECT_FALSE(ended);
  client_->reset();
  EXPECT_TRUE(eventually([&] { return ended.load(); }));
}

TEST_P(Http, TheOriginsAnswerToExpectContinueComesBeforeTheBodyIsSent) {
  const TcpOrigin origin(kSite.endpoint(), [](Connection& client) {
    while (read_head(client).target == "/welcome") {
      client.send("HTTP/1.1 100 Continue\r\n\r\n");
      client.send(response(200, client.read(4)));
    }
    client.send(response(401));
    client.read_to_end();
  });
  open();
  const auto* expecting = "Expect: 100-continue\r\nContent-Length: 4\r\n";
  EXPECT_EQ(ask("PUT /welcome", expecting).status, 100);
  EXPECT_EQ(round_trip(*client_, "body").body, "body");
  EXPECT_EQ(ask("PUT /locked", expecting).status, 401);
}

TEST_P(Http, InterimResponsesComeBeforeTheFinalOne) {
  const HttpOrigin origin(kSite.endpoint(), [](auto&) {
    return "HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\nHTTP/1.1 102 Processing\r\n\r\n" +
           response(200, "done");
  });
  open();
  EXPECT_EQ(ask("GET /").header("Link"), "</a.css>");
  EXPECT_EQ(read_message(*client_).status, 102);
  EXPECT_EQ(read_message(*client_).body, "done");
}

TEST_P(Http, AnOriginMaySendSixteenInterimResponsesAndNoMore) {
  const HttpOrigin origin(kSite.endpoint(), [](const Message& request) {
    std::string heads;
    for (int i = 0; i < std::stoi(request.target.substr(1)); ++i) heads += "HTTP/1.1 102 Processing\r\n\r\n";
    return heads + response(200);
  });
  open();
  for (const auto& [count, status] : {std::pair(16, 200), std::pair(17, 502)}) {
    auto answer = ask(fmt::format("GET /{}", count));
    while (answer.status == 102) answer = read_message(*client_);
    EXPECT_EQ(answer.status, status) << count;
  }
}

TEST_P(Http, AWebSocketUpgradeBecomesARawRelay) {
  const TcpOrigin origin(kSite.endpoint(), [](Connection& client) {
    if (read_head(client).header("Upgrade") != "websocket") return;
    client.send(
        "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n\x81\2hi");
    echo(client);
  });
  open();
  client_->send(bytes_of("GET /chat", "Connection: keep-alive, Upgrade\r\nUpgrade: websocket\r\n"));
  auto first_write = client_->read_some();
  EXPECT_TRUE(first_write.starts_with("HTTP/1.1 101") && contains(first_write, "\r\n\r\n")) << first_write;
  EXPECT_TRUE(contains(ascii_lower(first_write), "upgrade: websocket") &&
              contains(ascii_lower(first_write), "connection: upgrade"));
  if (!first_write.ends_with("\x81\2hi")) client_->read_until("\x81\2hi");
  const auto frames = noise(50'000);
  client_->send(frames);
  EXPECT_TRUE(client_->read(frames.size()) == frames);
}

TEST_P(Http, AnOfferOfH2cIsServedAsHttp11) {
  const HttpOrigin origin(kSite.endpoint(), [](const Message& request) {
    return request.header("Upgrade").empty()
               ? response(200)
               : "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n";
  });
  open();
  EXPECT_EQ(
      ask("GET /", "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n")
          .status,
      200);
  client_->send("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
  client_->read_to_end();
  EXPECT_FALSE(contains(origin.received(), "PRI *"));
}

TEST_P(Http, AnUpgradeThatTheOriginDeclinesOrThatNobodyAskedForOpensNoRelay) {
  const HttpOrigin origin(kSite.endpoint(), [](const Message& request) {
    return request.target == "/unasked"
               ? "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
               : response(200);
  });
  open();
  client_->send(bytes_of("GET /declined", "Connection: Upgrade\r\nUpgrade: websocket\r\n") +
                gate().request("GET /smuggled", kOther));
  EXPECT_EQ(read_message(*client_).status, 200);
  EXPECT_EQ(read_message(*client_).status, 403);
  EXPECT_FALSE(contains(origin.received(), "/smuggled"));
  EXPECT_EQ(gate().fetch(kSite, "/unasked").status, 502);
}

TEST_P(Http, PipelinedRequestsAreAnsweredInOrderAndADeniedOneGoesNowhere) {
  const HttpOrigin origin(kSite.endpoint(), echo_target);
  const HttpOrigin other(kOther.endpoint());
  open();
  client_->send(bytes_of("GET /1") + bytes_of("POST /2", "", "body") + bytes_of("GET /3") +
                gate().request("GET /4", kOther));
  for (const auto* path : {"/1", "/2", "/3"}) EXPECT_EQ(read_message(*client_).body, path);
  EXPECT_EQ(read_message(*client_).status, 403);
  record({{"decision", "deny"}});
  EXPECT_EQ(other.connections(), 0);
  EXPECT_FALSE(contains(origin.received(), "/4"));
}

std::string redirect_to_query(const Message& request) {
  return response(302, "", "Location: " + request.target.substr(2) + "\r\n");
}

TEST_P(Http, ARedirectIsJudgedByNameAndThenByAddress) {
  const HttpOrigin origin(kSite.endpoint(), redirect_to_query);
  start("allow: [site.example, six.example, intranet.example, nearby.example]");
  for (const std::string location : {"/next", "https://six.example/a?b", "//site.example/"})
    EXPECT_EQ(gate().fetch(kSite, "/?" + location).header("Location"), location);
  for (const auto& [location, reason] : Fields{{"http://other.example/", "not-allowed"},
                                               {"//other.example/a", "not-allowed"},
                                               {"http://site.example@other.example/", "not-allowed"},
                                               {"http://six.example:7000/", "port"},
                                               {"http://intranet.example/", "private-address"},
                                               {"http://nearby.example/", "metadata"},
                                               {"http://169.254.77.77/", "metadata"}}) {
    const auto answer = gate().fetch(kSite, "/?" + location);
    EXPECT_EQ(answer.status, 403) << location;
    EXPECT_EQ(answer.header("Weir-Reason"), reason) << location;
    EXPECT_TRUE(
        log().await({{"event", "redirect"}, {"decision", "deny"}, {"reason", reason}}).has("location"));
  }
  EXPECT_EQ(dns_.count(kOther.host), 0);
}

using ProxyHttp = Http;
WEIR_AT_DOORS(ProxyHttp, Door::http);

TEST_P(ProxyHttp, UnderRedirectsLogTheRedirectPassesAndItsHopIsStillDenied) {
  const HttpOrigin origin(kSite.endpoint(), redirect_to_query);
  open("allow: [site.example]\nredirects: log");
  EXPECT_EQ(ask("GET /?http://other.example/").status, 302);
  log().await({{"event", "redirect"}, {"reason", "not-allowed"}});
  expect_denied(kOther, "not-allowed");
}

TEST_P(ProxyHttp, UnderRedirectsLogARedirectToALinkLocalAddressIsStillBlocked) {
  const HttpOrigin origin(kSite.endpoint(), redirect_to_query);
  start("allow: [site.example, nearby.example, intranet.example]\nredirects: log");
  EXPECT_EQ(gate().fetch(kSite, "/?http://intranet.example/").status, 302);
  for (const std::string location : {"http://nearby.example/", "http://169.254.77.77/"}) {
    const auto answer = gate().fetch(kSite, "/?" + location);
    EXPECT_EQ(answer.status, 403) << location;
    log().await(
        {{"event", "redirect"}, {"decision", "deny"}, {"reason", "metadata"}, {"location", location}});
  }
}

TEST_P(ProxyHttp, TheOriginMayBeSilentForLongerThanTheHeadAndConnectLimits) {
  const HttpOrigin origin(kSite.endpoint(), [](auto&) {
    std::this_thread::sleep_for(1500ms);
    return response(200);
  });
  open("allow: [site.example]\ntimeouts: {head: 1s, connect: 1s}");
  EXPECT_EQ(ask("GET /").status, 200);
}

TEST_P(ProxyHttp, AStreamOutlivesTheIdleLimitWhileTheOriginSends) {
  const TcpOrigin origin(kSite.endpoint(), [](Connection& client) {
    read_message(client);
    client.send("HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\n");
    for (int piece = 0; piece < 8; ++piece, std::this_thread::sleep_for(200ms)) client.send(".");
  });
  open("allow: [site.example]\ntimeouts: {idle: 1s, response: 1s}");
  EXPECT_EQ(ask("GET /").body, "........");
}

TEST_P(ProxyHttp, UpstreamConnectionsAreSharedBetweenClientsButNotBetweenHosts) {
  const HttpOrigin site(kSite.endpoint());
  const HttpOrigin six(kSite6.endpoint());
  start(kAllowSite, {"--threads", "1"});
  for (int round = 0; round < 3; ++round) {
    auto connection = gate().connect_to_proxy();
    for (const auto& place : {kSite, kSite6}) round_trip(connection, gate().request("GET /", place));
  }
  for (const auto* origin : {&site, &six}) {
    EXPECT_EQ(origin->requests().size(), 3U);
    EXPECT_EQ(origin->connections(), 1);
  }
}

TEST_P(ProxyHttp, WhenAPooledConnectionDiesAGetIsSentAgainAndAPostIsNot) {
  const TcpOrigin origin(kSite.endpoint(), [](Connection& client) {
    client.send(echo_target(read_message(client)));
    read_message(client);
  });
  open();
  EXPECT_EQ(ask("GET /1").body, "/1");
  EXPECT_EQ(ask("GET /2").body, "/2");
  EXPECT_EQ(ask("POST /pay", "", "once").status, 502);
  const auto received = origin.received();
  EXPECT_EQ(received.find("/pay"), received.rfind("/pay"));
}

TEST_P(ProxyHttp, BytesBehindAResponseAreNotTakenForTheNextOne) {
  const HttpOrigin origin(kSite.endpoint(), [](const Message& request) {
    return echo_target(request) + response(200, "forged");
  });
  open();
  for (const std::string path : {"/1", "/2"}) EXPECT_EQ(ask("GET " + path).body, path);
}

TEST_P(ProxyHttp, TheUrlDecidesAndAHostFieldThatDiffersNeverReachesTheOrigin) {
  const HttpOrigin origin(kSite.endpoint());
  open();
  round_trip(*client_, request("GET http://site.example/", kOther.host));
  EXPECT_FALSE(contains(origin.received(), kOther.host));
  auto second = gate().connect_to_proxy();
  EXPECT_GE(round_trip(second, request("GET http://other.example/", kSite.host)).status, 400);
  EXPECT_EQ(gate().fetch(kSite).status, 200);
}

TEST_P(ProxyHttp, AnHttp10ClientGetsNoChunks) {
  const HttpOrigin origin(kSite.endpoint(), [](auto&) {
    return fmt::format("HTTP/1.1 200 OK\r\n{}\r\n{}{}", kChunked, chunk("hello"), chunk(""));
  });
  open();
  client_->send("GET http://site.example/ HTTP/1.0\r\n\r\n");
  EXPECT_TRUE(client_->read_to_end().ends_with("\r\n\r\nhello"));
  EXPECT_EQ(origin.requests().at(0).header("Host"), kSite.host);
}

TEST_P(ProxyHttp, ManyClientsOnSeveralThreadsEachGetTheirOwnAnswers) {
  const HttpOrigin origin(kSite.endpoint(), echo_target);
  start(kAllowSite, {"--threads", "3"});
  std::vector<Connection> clients;
  while (clients.size() < 24) clients.push_back(gate().connect_to_proxy());
  for (int round = 0; round < 5; ++round) {
    for (auto& client : clients) client.send(bytes_of(fmt::format("GET /{}/{}", round, client.fd())));
    for (auto& client : clients)
      EXPECT_EQ(read_message(client).body, fmt::format("/{}/{}", round, client.fd()));
  }
  gate().serve().stop();
  EXPECT_EQ(log().all({{"event", "request"}}).size(), 120U);
  EXPECT_EQ(log().all({{"event", "end"}}).size(), 120U);
  std::int64_t expected = log().all().front()["seq"].number();
  for (const auto& entry : log().all()) ASSERT_EQ(entry["seq"].number(), expected++);
}

}  // namespace
}  // namespace weir::lab
