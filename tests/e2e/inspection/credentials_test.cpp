// The broker: where a secret goes, where it does not, and that a box cannot find it.
#include <fcntl.h>
#include <fmt/core.h>

#include "base/file.hpp"
#include "tests/e2e/inspection/fixture.hpp"
#include "tests/lab/registry.hpp"

namespace weir::lab {
namespace {

using Credentials = Inspection;

TEST_F(Credentials, ThePlaceholderIsSwappedInTheUsualHeadersAndInsideBasic) {
  const auto origin = origin_at(kApi);
  start_with_token();
  const auto basic = [](const std::string& pair) { return "Basic " + base64(pair); };
  const std::vector<Words> swaps = {
      {"Authorization", "Bearer " + kPlaceholder, "Bearer " + kSecret},
      {"authorization", "token " + kPlaceholder, "token " + kSecret},
      {"X-Api-Key", kPlaceholder, kSecret},
      {"Authorization", basic("user:" + kPlaceholder), basic("user:" + kSecret)},
      {"Authorization", basic(kPlaceholder + ':'), basic(kSecret + ':')}};
  for (const auto& swap : swaps) {
    EXPECT_EQ(ask(kApi, "GET /", swap[0] + ": " + swap[1] + "\r\n").status, 200);
    EXPECT_EQ(origin.requests().back().header(swap[0]), swap[2]);
  }
  ask(kApi, "GET /anonymous");
  EXPECT_EQ(origin.requests().back().header("Authorization"), "");
  EXPECT_EQ(log().all({{"event", "request"}, {"credential", "TOKEN"}}).size(), swaps.size());
  EXPECT_FALSE(contains(log().text(), kSecret));
}

TEST_F(Credentials, SwapInNamesTheOnlyHeadersThatGetTheSecret) {
  const auto origin = origin_at(kApi);
  start_with_token("for: [api.example], swap_in: [X-Vendor-Key]");
  ask(kApi, "GET /", kBearer);
  ask(kApi, "GET /", "User-Agent: " + kPlaceholder + "\r\n");
  EXPECT_FALSE(contains(origin.received(), kSecret));
  ask(kApi, "GET /", "X-Vendor-Key: " + kPlaceholder + "\r\n");
  EXPECT_EQ(origin.requests().back().header("X-Vendor-Key"), kSecret);
}

TEST_F(Credentials, APlaceholderInABodyOrAUrlPassesUnswapped) {
  const auto api = origin_at(kApi), cdn = origin_at(kCdn);
  start_with_token();
  const auto transcript = "export TOKEN=" + kPlaceholder;
  EXPECT_EQ(ask(kCdn, "POST /", "", transcript).status, 200);
  EXPECT_EQ(ask(kApi, "POST /?q=" + kPlaceholder, kBearer, transcript).status, 200);
  for (const auto* origin : {&api, &cdn}) EXPECT_EQ(origin->requests().at(0).body, transcript);
  EXPECT_EQ(api.requests().at(0).target, "/?q=" + kPlaceholder);
}

TEST_F(Credentials, APlaceholderOnAnyOtherRequestIsMisuseAndAnAlert) {
  const auto api = origin_at(kApi), plain = origin_at(kApi.on(80)), cdn = origin_at(kCdn);
  start_with_token("for: [GET api.example/repos/acme]");
  const auto basic = "Authorization: Basic " + base64("user:" + kPlaceholder) + "\r\n";
  for (const auto& headers : {kBearer, basic, "Cookie: a=" + kPlaceholder + "\r\n"})
    expect_denied(ask(kCdn, "GET /repos/acme", headers), "credential-misuse");
  for (const auto* line : {"GET /repos/other", "POST /repos/acme", "GET /repos/acme/../other"})
    expect_denied(ask(kApi, line, kBearer), "credential-misuse");
  expect_denied(ask(kApi.on(80), "GET /repos/acme", kBearer), "credential-misuse");
  EXPECT_EQ(log().await({{"reason", "credential-misuse"}})["alert"], "true");
  EXPECT_EQ(api.received() + plain.received() + cdn.received(), "");
  EXPECT_EQ(ask(kApi, "GET /repos/acme/app", kBearer).status, 200);
}

TEST_F(Credentials, ACredentialGrantsNoAccessByItself) {
  const auto origin = origin_at(kCdn);
  start("allow: [api.example]", fmt::format("credentials: [{{name: TOKEN, from: {{file: {}}}, placeholder: "
                                            "{}, for: [api.example, cdn.example]}}]",
                                            folder_ / "secret", kPlaceholder));
  expect_denied(gate().fetch(kCdn), "not-allowed");
  EXPECT_EQ(origin.connections(), 0);
}

TEST_F(Credentials, HeaderSetsTheSecretUnaskedButOnlyOverTls) {
  const auto tls = origin_at(kApi), plain = origin_at(kApi.on(80));
  start_with_token(R"(for: [api.example], header: "X-Key: key={}")");
  ask(kApi, "GET /");
  EXPECT_EQ(tls.requests().at(0).header("X-Key"), "key=" + kSecret);
  ask(kApi.on(80), "GET /");
  EXPECT_FALSE(contains(plain.received(), kSecret));
}

TEST_F(Credentials, ExclusiveRefusesARequestThatBringsACredentialOfItsOwn) {
  const auto origin = origin_at(kApi);
  const std::string own = "X-Api-Key: somebody-elses\r\n";
  start_with_token("for: [api.example], exclusive: true");
  for (const auto& headers : {own, kBearer + own})
    expect_denied(ask(kApi, "GET /", headers), "credential-misuse");
  EXPECT_EQ(origin.received(), "");
  EXPECT_EQ(ask(kApi, "GET /", kBearer).status, 200);
  start_with_token();
  EXPECT_EQ(ask(kApi, "GET /", own).status, 200);
}

TEST_F(Credentials, AfterExpiresTheSecretIsNoLongerSent) {
  const auto origin = origin_at(kApi);
  start_with_token("for: [api.example], expires: 1500ms");
  auto connection = open();
  const auto get = request("GET /", kApi.host, kBearer);
  EXPECT_EQ(round_trip(connection, get).status, 200);
  EXPECT_TRUE(eventually([&] { return round_trip(connection, get).status == 403; }));
  const auto sent = origin.requests().size();
  expect_denied(ask(kApi, "GET /", kBearer), "credential-misuse");
  EXPECT_EQ(origin.requests().size(), sent);
}

TEST_F(Credentials, ACommandIsRunWithoutAShellAndRefreshedWithoutStallingRequests) {
  const auto origin = origin_at(kApi);
  // Each call waits until the test has put a secret into the pipe.
  const auto pipe = folder_ / "$(pipe); name";
  output_of({"mkfifo", pipe});
  const auto sent = [&] {
    return ask(kApi, "GET /", kBearer), origin.requests().back().header("Authorization");
  };

  Process first({"tee", pipe}, {.input = "first-secret\n"});
  first.close_input();
  start(
      "allow: [api.example]",
      fmt::format(
          R"(credentials: [{{name: TOKEN, from: {{command: [cat, "{}"], refresh: 1s}}, placeholder: {}, for: [api.example]}}])",
          pipe, kPlaceholder));
  Fd waiting;  // opens only once a refresh is blocked at the other end
  ASSERT_TRUE(eventually([&] {
    EXPECT_EQ(sent(), "Bearer first-secret");
    waiting.reset(::open(pipe.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
    return static_cast<bool>(waiting);
  }));
  EXPECT_EQ(sent(), "Bearer first-secret");
  write_all(waiting.get(), "second-secret\n").value();
  waiting.reset();
  EXPECT_TRUE(eventually([&] { return sent() == "Bearer second-secret"; }));
}

TEST_F(Credentials, AMissingOrUnusableSecretStopsTheRunAndIsNotShown) {
  const auto with_source = [&](const std::string& from) {
    return Box(box_policy("allow: [api.example]",
                          fmt::format("credentials: [{{name: TOKEN, from: {}, for: [api.example]}}]", from)))
        .run({"echo", "it ran"},
             {.env = {"SET=" + kSecret, "EMPTY=", "TWO_LINES=" + kSecret + "\r\nX-Forged: 1"}});
  };
  EXPECT_EQ(with_source("{env: SET}").out, "it ran\n");
  for (const auto* from : {"{env: UNSET}", "{env: EMPTY}", "{env: TWO_LINES}", "{file: missing}",
                           "{command: [no-such-program]}", R"({command: [sh, -c, "echo $SET; exit 1"]})"}) {
    const auto outcome = with_source(from);
    EXPECT_EQ(outcome.code, 125) << from << outcome;
    EXPECT_TRUE(outcome.mentions("TOKEN") && !outcome.mentions("it ran") && !outcome.mentions(kSecret))
        << outcome;
  }
}

TEST_F(Credentials, APolicyThatWouldHandTheSecretToTheBoxDoesNotStart) {
  Box box(
      box_policy("allow: [api.example]",
                 "credentials: [{name: TOKEN, from: {env: REAL}, for: [api.example]}]\nenv: {pass: [REAL]}"));
  const auto outcome = box.run({"env"}, {.env = {"REAL=" + kSecret}});
  EXPECT_EQ(outcome.code, 125) << outcome;
  EXPECT_FALSE(outcome.mentions(kSecret));
}

TEST_F(Credentials, GitsBasicPasswordIsSwappedForTheBoundHostOnly) {
  const Registry registry;
  registry.add_repository("app.git", {{"file", "cloned"}});
  const auto demanding = [serve = registry.handler(),
                          wanted = "Basic " + base64("user:" + kSecret)](const Message& request) {
    return request.header("Authorization") == wanted
               ? serve(request)
               : response(401, "", "WWW-Authenticate: Basic realm=\"lab\"\r\n");
  };
  const auto api = origin_at(kApi, demanding), cdn = origin_at(kCdn, demanding);
  Box box(box_policy("allow: [api.example, {rule: cdn.example, inspect: true}]"),
          {"--secret", "TOKEN@api.example"});
  const auto clone = [&](const std::string& host) {
    return box.run(shell("git clone -q https://user:$TOKEN@" + host + "/app.git && cat app/file"),
                   {.env = {"TOKEN=" + kSecret}});
  };
  EXPECT_NE(clone(kCdn.host).code, 0);
  box.log().await({{"reason", "credential-misuse"}, {"host", kCdn.host}});
  EXPECT_FALSE(contains(cdn.received(), "Authorization"));
  const auto outcome = clone(kApi.host);
  EXPECT_EQ(outcome.out, "cloned") << outcome;
  EXPECT_FALSE(contains(box.work().read("app/.git/config"), kSecret));
}

// Prints all that a process in the box can learn of its surroundings, after a call that is echoed.
constexpr const char* kSearchTheBox = R"sh(
  curl -sSv -H "Authorization: Bearer $TOKEN" -H "X-Api-Key: $FILED" https://api.example/ -o answer
  env
  cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
  find . "$HOME" /tmp /run /var/tmp /dev/shm /etc/weir "$0" -type f -size -1000k -exec cat {} +
  for process in /proc/[0-9]*; do
    find -L $process/fd -maxdepth 1 -type f -exec cat {} +
    [ $process = /proc/$$ ] || grep ' rw.* \[\(heap\|stack\)\]' $process/maps | while IFS=' -' read from to rest; do
      dd if=$process/mem bs=4096 skip=$((0x$from / 4096)) count=$(((0x$to - 0x$from) / 4096))
    done
  done
  echo searched)sh";

TEST_F(Credentials, TheSecretIsNowhereInTheBoxItsOutputOrTheLog) {
  const std::string filed = "filed-Hh39vvQ0sLm2";
  const auto origin = origin_at(kApi, [](const Message& request) {
    return response(200, request.head, "X-Echo: " + request.header("Authorization") + "\r\n");
  });
  const TempDir shared;
  shared.write("decoy", "the decoy was found");
  Box box(box_policy("allow: [api.example]",
                     fmt::format("credentials: [{{name: FILED, from: {{file: {}}}, for: [api.example]}}]",
                                 shared.write("secret", filed, 0600))),
          {"--secret", "TOKEN@api.example", "--read", shared.path()});
  const auto outcome = box.run(shell(kSearchTheBox) + Words{shared.path()}, {.env = {"TOKEN=" + kSecret}});

  ASSERT_TRUE(outcome.out.ends_with("searched\n")) << outcome;
  EXPECT_TRUE(outcome.mentions("the decoy was found") && outcome.mentions("TOKEN=") &&
              outcome.mentions("X-Api-Key"));
  for (const auto& secret : {kSecret, filed}) {
    EXPECT_TRUE(contains(origin.received(), secret));
    EXPECT_FALSE(outcome.mentions(secret));
    EXPECT_FALSE(contains(box.log().text(), secret));
  }
  EXPECT_FALSE(outcome.mentions("PRIVATE KEY"));
}

TEST_F(Credentials, ThePlaceholderIsNewForEachRun) {
  Box box(box_policy("allow: [api.example]"), {"--secret", "TOKEN@api.example"});
  const auto placeholder = [&] { return box.run({"printenv", "TOKEN"}, {.env = {"TOKEN=" + kSecret}}).out; };
  const auto first = placeholder();
  EXPECT_GT(first.size(), 16U);
  EXPECT_NE(first, placeholder());
}

}  // namespace
}  // namespace weir::lab
