// Budgets: an allowed host is no unlimited way out.
#include <fmt/core.h>

#include "tests/e2e/inspection/fixture.hpp"

namespace weir::lab {
namespace {

constexpr std::size_t kBudget = 100 << 10;
const Place kService = kApi.on(7000);

class Budgets : public Inspection {
 protected:
  void expect_alert(std::string_view budget) {
    const auto record = log().await({{"event", "limit"}});
    EXPECT_EQ(record["alert"], "true");
    EXPECT_TRUE(contains(record.text(), budget)) << record;
  }
};

TEST_F(Budgets, UploadCutsATunnelInMidFlightAndCountsAcrossConnections) {
  const TcpOrigin origin(kService.endpoint(), [](Connection& client) { client.read_to_end(); });
  start("allow: [api.example:7000]", "limits: {upload: 100KiB}");
  const auto upload = [&](std::size_t size) {
    auto connection = gate().open(kService);
    connection.send(std::string(size, '\1'));
    connection.shut_write();
    connection.read_to_end();
  };
  upload(kBudget / 2);
  EXPECT_EQ(origin.received().size(), kBudget / 2);
  EXPECT_TRUE(log().all({{"event", "limit"}}).empty());
  upload(kBudget);
  expect_alert("upload");
  EXPECT_TRUE(eventually([&] { return log().all({{"event", "end"}}).size() == 2; }));
  EXPECT_LE(origin.received().size(), kBudget);
}

TEST_F(Budgets, DownloadCutsATunnelInMidFlight) {
  const TcpOrigin origin(kService.endpoint(), [](Connection& client) { client.send(noise(10 * kBudget)); });
  start("allow: [api.example:7000]", "limits: {download: 100KiB}");
  auto connection = gate().open(kService);
  EXPECT_LE(connection.read_to_end().size(), kBudget);
  expect_alert("download");
  const auto passed = log().await({{"event", "end"}})["bytes_down"].number();
  EXPECT_TRUE(passed > 0 && passed <= std::int64_t{kBudget}) << passed;
}

TEST_F(Budgets, BodiesAreCutOverPlainHttpAndInsideTls) {
  for (const auto& place : {kApi.on(80), kApi}) {
    const auto origin = origin_at(place, [](const Message& request) {
      return response(200, noise(request.target == "/large" ? 10 * kBudget : 10));
    });
    const auto url = place.port == 80 ? "http://api.example/" : std::string("https://api.example/");
    start(kInspectApi, "limits: {upload: 100KiB, download: 100KiB}");
    EXPECT_EQ(ask(place, "PUT /", "", noise(kBudget / 4)).status, 200);

    const auto download = run(curl() + Words{"--fail", url + "large"});
    EXPECT_NE(download.code, 0);
    EXPECT_LE(download.out.size(), kBudget);
    expect_alert("download");

    start(kInspectApi, "limits: {upload: 100KiB}");
    const auto before = origin.received().size();
    EXPECT_NE(run(curl() + Words{"--fail", "--data-binary", "@-", url}, {.input = noise(10 * kBudget)}).code,
              0);
    expect_alert("upload");
    EXPECT_LE(origin.received().size() - before, kBudget + 1024);
  }
}

TEST_F(Budgets, AChunkThatComesWithAMalformedOneIsCountedOrNotSent) {
  const auto plain = kApi.on(80);
  const TcpOrigin origin(plain.endpoint(), [](Connection& client) {
    read_head(client);
    client.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + chunk(std::string(4000, 'd')) +
                "nonsense\r\n");
  });
  const auto bytes_received = [&](std::string_view limits) {
    start(kInspectApi, limits);
    auto connection = open(plain);
    connection.send(request("GET /", plain.host));
    return connection.read_to_end().size();
  };
  EXPECT_GT(bytes_received(""), 4000U);
  EXPECT_GE(log().await_end(log().await({{"event", "request"}}))["bytes_down"].number(), 4000);
  EXPECT_LT(bytes_received("limits: {download: 1KiB}"), 1024U);
}

TEST_F(Budgets, HeadsCountTowardUploadToo) {
  const auto origin = origin_at(kApi);
  start(kInspectApi, "limits: {upload: 100KiB}");
  const auto line = "GET /" + std::string(30 << 10, 'd');
  for (int i = 0; i < 3; ++i) EXPECT_EQ(ask(kApi, line).status, 200);
  expect_denied(ask(kApi, line), "budget");
  EXPECT_EQ(origin.requests().size(), 3U);
}

TEST_F(Budgets, AnUpgradeFieldCountsTowardUploadToo) {
  const auto origin = origin_at(kApi);
  start(kInspectApi, "limits: {upload: 100KiB}");
  const auto headers = "Connection: Upgrade\r\nUpgrade: " + std::string(60'000, 'u') + "\r\n";
  EXPECT_EQ(ask(kApi, "GET /", headers).status, 200);
  expect_denied(ask(kApi, "GET /", headers), "budget");
  EXPECT_LE(origin.received().size(), kBudget);
}

TEST_F(Budgets, RequestsAreCountedOneByOneOnAKeptConnection) {
  const auto origin = origin_at(kApi);
  start(kInspectApi, "limits: {requests: 3}");
  auto connection = open();
  for (int i = 0; i < 3; ++i) EXPECT_EQ(round_trip(connection, request("GET /", kApi.host)).status, 200);
  expect_denied(round_trip(connection, request("GET /", kApi.host)), "budget");
  expect_alert("requests");
  EXPECT_EQ(origin.requests().size(), 3U);
}

TEST_F(Budgets, ConnectionsCapsTunnels) {
  const TcpOrigin origin(kService.endpoint(), echo);
  start("allow: [api.example:7000]", "limits: {connections: 2}");
  const auto first = gate().open(kService), second = gate().open(kService);
  expect_denied(gate().fetch(kService), "budget");
  expect_alert("connections");
  EXPECT_LE(origin.connections(), 2);
}

TEST_F(Budgets, DnsNamesCapsTheDistinctNamesThatGoUpstream) {
  dns_.add("*.wild.example", kApi.address);
  const auto origin = origin_at(kApi.on(80));
  const auto fetch = [&](int number) {
    return gate().fetch(kApi.named(fmt::format("n{}.wild.example", number)).on(80));
  };
  for (const auto door : {Door::http, Door::capture}) {
    start(R"(allow: ["*.wild.example"])", "limits: {dns_names: 3}", door);
    for (const int number : {1, 2, 1, 3}) EXPECT_EQ(fetch(number).status, 200);
    expect_denied(fetch(4), "budget");
    expect_alert("dns_names");
    EXPECT_EQ(fetch(2).status, 200);
  }
  EXPECT_EQ(dns_.count("n4"), 0);
}

TEST_F(Budgets, ARulesOwnLimitBindsThatRuleAloneAndTheTightestWins) {
  const auto api = origin_at(kApi.on(80)), cdn = origin_at(kCdn.on(80));
  start("allow: [.example, {rule: api.example, limits: {requests: 1}}]", "limits: {requests: 100}",
        Door::http);
  EXPECT_EQ(gate().fetch(kApi.on(80)).status, 200);
  expect_denied(gate().fetch(kApi.on(80)), "budget");
  for (int i = 0; i < 3; ++i) EXPECT_EQ(gate().fetch(kCdn.on(80)).status, 200);
}

TEST_F(Budgets, UnderServeANewWindowBringsANewBudget) {
  const auto origin = origin_at(kApi.on(80));
  start("allow: [api.example]", "limits: {requests: 1, window: 1s}", Door::http);
  for (const int status : {200, 403, 200})
    EXPECT_TRUE(eventually([&] { return gate().fetch(kApi.on(80)).status == status; }));
}

TEST_F(Budgets, TheLimitFlagBindsABox) {
  const auto origin = origin_at(kApi.on(80));
  Box box(box_policy("allow: [api.example]"), {"--limit", "requests=2"});
  const auto outcome = box.run({"curl", "-sS", "http://api.example/[1-3]"});
  EXPECT_EQ(origin.requests().size(), 2U);
  EXPECT_TRUE(contains(outcome.err, "requests")) << outcome;
}

}  // namespace
}  // namespace weir::lab
