// Rules by method and path, redirects and mirrors.
#include <fmt/core.h>

#include "tests/e2e/inspection/fixture.hpp"
#include "tests/e2e/inspection/http2_client.hpp"

namespace weir::lab {
namespace {

using Rules = Inspection;

TEST_F(Rules, OneTicketIsReadableAndNothingElse) {
  const auto tickets = kApi.named("tickets.example.com");
  dns_.add("*.example.com", tickets.address);
  const auto origin = origin_at(tickets);
  start("allow: [GET tickets.example.com/tickets/N-1]");
  const Words readable = {"/tickets/N-1", "/tickets/N-1/comments?page=2"};
  for (const auto& path : readable) EXPECT_EQ(ask(tickets, "GET " + path).status, 200) << path;

  for (const std::string path :
       {"/tickets/N-2", "/tickets/N-10", "/tickets", "/", "/tickets/N-2?/tickets/N-1"})
    expect_denied(ask(tickets, "GET " + path), "path");
  for (const std::string method : {"POST", "DELETE", "get"})
    expect_denied(ask(tickets, method + " /tickets/N-1"), "method");
  expect_denied(gate().fetch(tickets.named("wiki.example.com"), "/tickets/N-1"), "not-allowed");
  for (const auto* up : {"/../", "/%2e%2e/", "/%2E%2E/", "/.%2e/", "/%2e./", "/..%2f", "%2f..%2f", "/..%5c",
                         "/..\\", "\\..\\", "/..;/", "/..;x=1/", "/%252e%252e/", "/%c0%ae%c0%ae/", "/..%00/",
                         "/./../", "/x/../../", "//../../"}) {
    const auto answer = ask(tickets, fmt::format("GET /tickets/N-1{}N-2", up));
    EXPECT_TRUE(answer.status == 403 || answer.status == 400) << up;
  }
  expect_denied(ask(tickets, "GET /tickets/N-1/.."), "ambiguous-path");
  expect_denied(ask(tickets, "GET /tickets/N-2/../N-1"), "ambiguous-path");

  Words seen;
  for (const auto& request : origin.requests()) seen.push_back(request.target);
  EXPECT_EQ(seen, readable);
}

TEST_F(Rules, ADenyMatchesUnderAnyReadingOfThePath) {
  const auto origin = origin_at(kApi);
  start("allow: [api.example]\ndeny: [api.example/admin, DELETE api.example]");
  for (const std::string path :
       {"/admin", "/admin/users", "/ADMIN", "//admin", "/admin;v=1", "/%61dmin", "/x/../admin", "/./admin"})
    expect_denied(ask(kApi, "GET " + path), "deny-rule");
  expect_denied(ask(kApi, "DELETE /x"), "deny-rule");
  EXPECT_EQ(origin.received(), "");
  EXPECT_EQ(ask(kApi, "GET /administrators").status, 200);
}

TEST_F(Rules, AMethodIsJudgedOverPlainHttpAsOverTlsAndTheBareConnectIsNot) {
  const auto plain = origin_at(kApi.on(80)), tls = origin_at(kApi);
  for (const auto& [door, place] :
       {std::pair{Door::http, kApi.on(80)}, {Door::connect, kApi.on(80)}, {Door::connect, kApi}}) {
    start("allow: [GET api.example]", "", door);
    auto connection = open(place);
    EXPECT_EQ(round_trip(connection, gate().request("GET /", place)).status, 200);
    expect_denied(round_trip(connection, gate().request("POST /", place, "", "data")), "method");
  }
  EXPECT_FALSE(contains(plain.received() + tls.received(), "POST"));
}

TEST_F(Rules, EveryHttp2StreamIsJudgedAndADenialEndsOnlyItsOwn) {
  const auto origin = origin_at(kApi), cdn = origin_at(kCdn);
  start("allow: [GET api.example/open, cdn.example]");
  Http2Client client(open(kApi, "h2"));
  const std::vector<std::pair<Fields, std::string>> requests = {
      {Http2Client::head("GET /open/1", kApi.host), ""},
      {Http2Client::head("GET /closed", kApi.host), "path"},
      {Http2Client::head("POST /open", kApi.host), "method"},
      {Http2Client::head("GET /open/../closed", kApi.host), "ambiguous-path"},
      {Http2Client::head("GET /open", kCdn.host), "name-mismatch"},
      {Http2Client::head("GET /open/2", kApi.host), ""}};
  for (const auto& [head, reason] : requests) client.start(head);
  for (std::uint32_t stream = 1; const auto& [head, reason] : requests) {
    auto answer = client.await(std::exchange(stream, stream + 2));
    EXPECT_EQ(answer.status(), reason.empty() ? "200" : "403") << reason;
    EXPECT_EQ(answer.fields["weir-reason"], reason);
  }
  EXPECT_EQ(origin.requests().size(), 2U);
  EXPECT_EQ(cdn.connections(), 0);
}

TEST_F(Rules, NothingIsSmuggledFromHttp2IntoHttp1) {
  const auto origin = origin_at(kApi);
  start("allow: [api.example/open]");
  const auto with = [](const Fields& more) { return Http2Client::head("POST /open", kApi.host, more); };
  const auto hidden = request("GET /closed", kApi.host);
  for (const auto& head : {with({{"x-a", "1\r\n\r\n" + hidden}}), with({{"content-length", "0"}}),
                           with({{"transfer-encoding", "chunked"}}), with({{"host", "closed.example"}}),
                           Http2Client::head("POST /open HTTP/1.1\r\n\r\nGET /closed", kApi.host),
                           Http2Client::head("POST /open /closed", kApi.host)}) {
    Http2Client client(open(kApi, "h2"));
    const auto stream = client.start(head, false);
    client.send(Http2Client::frame(Http2Client::kData, Http2Client::kEndStream, stream, hidden));
    client.await(stream);
  }
  EXPECT_EQ(ask(kApi, "GET /open").status, 200);
  for (const auto& seen : origin.requests()) EXPECT_FALSE(contains(seen.head, "closed")) << seen;
}

// /?URL redirects to URL.
std::string redirect_to_query(const Message& request) {
  if (!request.target.starts_with("/?")) return response(200, HttpOrigin::kGreeting);
  return response(302, "", "Location: " + request.target.substr(2) + "\r\n");
}

using Redirects = Inspection;

TEST_F(Redirects, OneToAnUnlistedCdnIsDeniedAtOnceAndNamesThatHost) {
  const auto api = origin_at(kApi, redirect_to_query), cdn = origin_at(kCdn);
  const Words fetch = {"curl", "-sSLi", "https://api.example/?https://cdn.example/file"};
  Box box(box_policy(kInspectApi));
  const auto denied = box.run(fetch);
  EXPECT_TRUE(contains(denied.out, " 403") && contains(denied.out, "cdn.example")) << denied;
  EXPECT_TRUE(contains(denied.err, "--allow cdn.example")) << denied;
  box.log().await({{"event", "redirect"}, {"decision", "deny"}, {"location", "https://cdn.example/file"}});
  EXPECT_EQ(cdn.connections() + dns_.count(kCdn.host), 0);

  EXPECT_TRUE(Box(box_policy(kInspectApi), {"--allow", "cdn.example"})
                  .run(fetch)
                  .out.ends_with(HttpOrigin::kGreeting));
}

TEST_F(Redirects, TheLogLinksEachHopToTheOneBefore) {
  const auto api = origin_at(kApi, redirect_to_query), cdn = origin_at(kCdn, redirect_to_query);
  start("allow: [GET api.example, GET cdn.example]");
  EXPECT_EQ(output_of(curl() + Words{"-L", "https://api.example/?https://cdn.example/?/file"}),
            HttpOrigin::kGreeting);
  const auto hops = log().all({{"event", "request"}});
  ASSERT_EQ(hops.size(), 3U);
  EXPECT_FALSE(hops[0].has("previous"));
  for (const int hop : {1, 2}) EXPECT_EQ(hops[hop]["previous"], hops[hop - 1]["id"].text()) << hops[hop];
}

TEST_F(Redirects, OneToAPathOutsideTheRuleIsDenied) {
  const auto api = origin_at(
      kApi, [](auto& request) { return response(302, "", "Location: " + request.header("X-To") + "\r\n"); });
  start("allow: [api.example/open]");
  EXPECT_EQ(ask(kApi, "GET /open/a", "X-To: b\r\n").status, 302);
  expect_denied(ask(kApi, "GET /open/a", "X-To: ../closed\r\n"), "path");
}

TEST_F(Redirects, FollowRedirectsOpensThatOneUrlForReadingWithoutACredential) {
  const auto api = origin_at(kApi, redirect_to_query), cdn = origin_at(kCdn);
  start(
      "allow: [{rule: api.example, follow_redirects: true}]",
      fmt::format("credentials: [{{name: TOKEN, from: {{file: {}}}, placeholder: {}, for: [\"*.example\"]}}]",
                  folder_ / "secret", kPlaceholder));
  expect_denied(gate().fetch(kCdn, "/file"), "not-allowed");
  EXPECT_EQ(output_of(curl() + Words{"-L", "https://api.example/?https://cdn.example/file?signature=1"}),
            HttpOrigin::kGreeting);
  log().await({{"event", "request"}, {"host", kCdn.host}, {"reason", "redirect-grant"}});

  for (const auto* line :
       {"GET /other", "GET /file", "GET /file?signature=1&data=out", "PUT /file?signature=1"})
    EXPECT_EQ(ask(kCdn, line).status, 403) << line;
  EXPECT_EQ(cdn.requests().size(), 1U);
  ask(kCdn, "GET /file?signature=1", kBearer);
  EXPECT_FALSE(contains(cdn.received(), kSecret));
  EXPECT_EQ(gate().fetch(kCdn.on(80), "/file?signature=1").status, 403);
}

TEST_F(Redirects, FollowRedirectsOpensNothingPrivateOrDenied) {
  dns_.add("intranet.example", "10.1.2.3");
  const auto api = origin_at(kApi, redirect_to_query);
  start("allow: [{rule: api.example, follow_redirects: true}]\ndeny: [cdn.example]");
  for (const auto& [location, reason] : Fields{{"https://intranet.example/", "private-address"},
                                               {fmt::format("http://{}/", kLinkLocal), "metadata"},
                                               {"https://cdn.example/", "deny-rule"}})
    expect_denied(ask(kApi, "GET /?" + location), reason);
}

TEST_F(Redirects, AGrantLetsABoxWithoutTheProxyVariablesResolveAndFetchThatUrl) {
  const auto api = origin_at(kApi, redirect_to_query), cdn = origin_at(kCdn);
  Box box(box_policy("allow: [{rule: api.example, follow_redirects: true}]"));
  const auto outcome =
      box.run({"curl", "-sSL", "--noproxy", "*", "https://api.example/?https://cdn.example/file"});
  EXPECT_EQ(outcome.out, HttpOrigin::kGreeting) << outcome;
}

using Mirrors = Inspection;

TEST_F(Mirrors, ARegistrysRequestsGoToItsMirrorAndOnlyThere) {
  const auto registry = origin_at(kApi), mirror = origin_at(kCdn);
  start("allow: [api.example]\nmirrors: {api.example: \"https://cdn.example/mirror/\"}");
  EXPECT_EQ(ask(kApi, "GET /simple/demo/?a=b").body, HttpOrigin::kGreeting);
  EXPECT_EQ(mirror.requests().at(0).target, "/mirror/simple/demo/?a=b");
  EXPECT_EQ(mirror.requests().at(0).header("Host"), kCdn.host);
  log().await({{"event", "request"}, {"address", kCdn.address}});

  EXPECT_EQ(ask(kApi, "GET /../private").status, 403);
  expect_denied(gate().fetch(kCdn), "not-allowed");
  EXPECT_EQ(mirror.requests().size(), 1U);
  EXPECT_EQ(registry.connections(), 0);
}

TEST_F(Mirrors, AMirrorMeetsTheAddressCheck) {
  const Place inside{"mirror.example", "10.1.2.3", 443};
  const Place nearby{"nearby.example", std::string(kLinkLocal), 443};
  for (const auto& place : {inside, nearby}) dns_.add(place.host, place.address);
  const auto mirror = origin_at(inside), link_local = origin_at(nearby);
  const auto fetch = [&](std::string_view rule, const Place& place) {
    start(fmt::format("allow: [{}]\nmirrors: {{api.example: \"https://{}/\"}}", rule, place.host));
    return run(curl() + Words{"--fail", "https://api.example/"}).code;
  };
  EXPECT_NE(fetch("api.example", inside), 0);
  log().await({{"reason", "private-address"}});
  EXPECT_NE(fetch("api.example", nearby), 0);
  log().await({{"reason", "metadata"}});
  EXPECT_EQ(mirror.connections() + link_local.connections(), 0);
  EXPECT_EQ(fetch("{rule: api.example, addresses: [10.1.0.0/16]}", inside), 0);
}

}  // namespace
}  // namespace weir::lab
