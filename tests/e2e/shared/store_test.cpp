// Three replicas that share a real Redis server, each over a link that can be cut.
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <csignal>
#include <future>

#include "base/result.hpp"
#include "base/text.hpp"
#include "tests/e2e/shared/fixture.hpp"
#include "tests/lab/dns_messages.hpp"
#include "tests/lab/peers.hpp"

namespace weir::lab {
namespace {

constexpr const char* kRedis = "10.6.0.1:6379";

// While it is cut, bytes vanish and nobody is told, as in a partition.
struct StoreLink {
  void relay(Connection& gate) const {
    Connection redis(kRedis);
    std::array<pollfd, 2> ends = {{{gate.fd(), POLLIN, 0}, {redis.fd(), POLLIN, 0}}};
    while (::poll(ends.data(), ends.size(), -1) > 0) {
      const bool is_call = ends[0].revents != 0;
      const auto bytes = (is_call ? gate : redis).read_some();
      if (bytes.empty()) return;
      if (!is_cut) (is_call ? redis : gate).send(bytes);
    }
  }

  std::atomic<bool> is_cut = false;
  TcpOrigin server{"10.6.0.2:0", [this](Connection& gate) { relay(gate); }};
};

class Replicas : public SharedGate {
 protected:
  static constexpr int kCount = 3;

  void SetUp() override {
    if (!has_peer("redis-server")) GTEST_SKIP() << "Redis is not in build/peers; ./dev test puts it there";
    start_redis();
  }

  // It has only what an earlier one was told to SAVE.
  void start_redis(const Words& flags = {}) {
    redis_.reset();
    redis_.emplace(start_redis_server(kRedis, folder_.path(), flags));
  }
  static std::string ask_redis(const std::string& command) {
    Connection redis(kRedis);
    redis.send(command + "\r\n");
    return redis.read_some();
  }
  static int stored_total(const std::string& key) {
    return std::stoi(std::string(split(ask_redis("HGET weir:" + key + " total"), '\n').at(1)));
  }

  void start_replicas(std::string_view limits, std::string_view network = kAllowSite) {
    policy_ =
        policy(network, tokens_section() + fmt::format("clients: {{alice: {{sources: [127.0.0.1], {}}}, "
                                                       "bob: {{sources: [10.8.0.1]}}}}",
                                                       limits));
    for (int index = 0; index < kCount; ++index) restart(index);
  }
  void restart(int index, const Words& flags = {}) {
    gates_.at(index).reset();
    gates_.at(index).emplace(
        policy_, Words{"--store", "redis://" + links_.at(index).server.address(), "--control", control(index),
                       "--metrics", metrics(index), "--dns", "127.0.0.1:0"} +
                     flags);
  }
  void kill(int index) {
    // A gate that outlives its supervisor ends in good order.
    auto& supervisor = replica(index).process();
    supervisor.signal(SIGSTOP);
    for (const auto gate : descendants(supervisor.pid())) ::kill(gate, SIGKILL);
    supervisor.signal(SIGKILL);
    EXPECT_EQ(replica(index).stop().code, 128 + SIGKILL);
  }
  Serve& replica(int index) { return gates_.at(index).value(); }
  std::string control(int index) const { return folder_ / fmt::format("control{}", index); }
  static std::string metrics(int index) { return fmt::format("127.0.0.1:{}", 9090 + index); }
  Outcome ctl_at(int index, const Words& words) const {
    return run_weir(Words{"ctl", "--control", control(index)} + words);
  }

  static Message page(int index, const std::string& path) {
    Connection connection(metrics(index));
    return round_trip(connection, request("GET " + path, "gate"));
  }
  static int metric(int index, const std::string& name) {
    const auto text = page(index, "/metrics").body;
    return std::stoi(text.substr(text.find("\n" + name + " ") + name.size() + 2));
  }
  static void await_metric(int index, const std::string& name, int value) {
    ASSERT_TRUE(eventually([&] { return metric(index, name) == value; })) << name;
  }

  Connection to(int index, std::string_view source = "127.0.0.1") {
    return Connection(socket_from(source, replica(index).address(), SOCK_STREAM));
  }
  // "allow", or the reason for the denial.
  static std::string verdict_of(const Message& answer) {
    return answer.status == 200 ? "allow" : answer.header("Weir-Reason");
  }
  std::string alice(int index, std::string_view headers = {}) {
    return verdict_of(get(to(index), kSite, headers));
  }
  std::string bob(int index) { return verdict_of(get(to(index, "10.8.0.1"), kSite)); }
  // How many of alice's requests pass before one is denied for `reason`.
  int exhaust(int index, std::string_view reason = "budget") {
    auto connection = to(index);
    for (int passed = 0; passed < 5000; ++passed) {
      const auto verdict =
          verdict_of(round_trip(connection, request("GET http://site.example/", kSite.host)));
      if (verdict == "allow") continue;
      EXPECT_EQ(verdict, reason);
      return passed;
    }
    throw Failure("the budget never ran out");
  }
  int served() const { return static_cast<int>(site_.requests().size()); }

  std::optional<Process> redis_;
  std::array<StoreLink, kCount> links_;
  std::string policy_;
  std::array<std::optional<Serve>, kCount> gates_;
};

TEST_F(Replicas, ABudgetOfTenLetsTenThroughAndOutlastsThem) {
  start_replicas("limits: {requests: 10}");
  for (int count = 0; count < 15; ++count) EXPECT_EQ(alice(count % kCount), count < 10 ? "allow" : "budget");
  EXPECT_EQ(served(), 10);
  replica(1).log().await({{"event", "limit"}, {"client", "alice"}});
  restart(0);
  EXPECT_EQ(alice(0), "budget");
  restart(0, {"--store-prefix", "another"});
  EXPECT_EQ(alice(0), "allow");
}

TEST_F(Replicas, SpendABudgetAtOnceInBlocksAndLeaveNoneOfIt) {
  start_replicas("limits: {requests: 1000, connections: 100000}");
  std::vector<std::future<int>> clients;
  clients.reserve(6);
  for (int count = 0; count < 6; ++count)
    clients.push_back(std::async(std::launch::async, [this, count] { return exhaust(count % kCount); }));
  for (auto& client : clients) client.get();
  EXPECT_LE(served(), 1000);
  // What the others still hold comes back.
  EXPECT_TRUE(eventually([&] { return exhaust(0), served() >= 1000; }));
  EXPECT_EQ(served(), 1000);
  EXPECT_LT(metric(0, "weir_store_waits_total") + metric(1, "weir_store_waits_total") +
                metric(2, "weir_store_waits_total"),
            300);
}

TEST_F(Replicas, AnIdleOneAndOneThatStopsGiveTheirLeasesBackAndAKilledOneLosesIts) {
  start_replicas("limits: {requests: 320}");
  for (int index = 0; index < kCount; ++index) EXPECT_EQ(alice(index), "allow");
  const int leased = stored_total("requests:client:alice");
  EXPECT_EQ(leased, 20 + 18 + 17);
  kill(0);
  restart(1);
  EXPECT_EQ(stored_total("requests:client:alice"), leased - 17);
  const auto began = Clock::now();
  exhaust(1);
  EXPECT_GE(Clock::now() - began, Duration(990));
  // On a slow machine, the idle one may take longer than that.
  EXPECT_TRUE(eventually([&] { return exhaust(1), served() >= 320 - 19; }));
  EXPECT_EQ(alice(2), "budget");
  EXPECT_EQ(served(), 320 - 19);
}

TEST_F(Replicas, CountBytesTogetherWithoutCuttingATransferThatFits) {
  const auto body = noise(3 << 20);
  const HttpOrigin files("203.0.113.10:8080", [&](const Message&) { return response(200, body); });
  start_replicas("limits: {download: 10MiB, upload: 1MiB}", "allow: ['site.example:8080']");
  const auto fetch = [&](int index) {
    auto connection = to(index);
    connection.send(request("GET http://site.example:8080/", "site.example:8080", "Connection: close\r\n"));
    return connection.read_to_end();
  };
  for (int index = 0; index < kCount; ++index) EXPECT_TRUE(fetch(index).ends_with(body));
  EXPECT_LE(fetch(0).size(), (1U << 20) + 1000);
  replica(0).log().await({{"event", "limit"}, {"limit", "download"}});
}

TEST_F(Replicas, ATunnelWaitsForEachBlockAndLosesNoByte) {
  start_replicas("limits: {upload: 64KiB, download: 1MiB}");
  auto open = tunnel(to(0), kSite);
  // Each piece is larger than a block.
  const auto piece = noise(10'000);
  for (int count = 0; count < 6; ++count) {
    open.send(piece);
    std::string back;
    while (back.size() < piece.size()) {
      const auto bytes = open.read_some();
      ASSERT_FALSE(bytes.empty());
      back += bytes;
    }
    EXPECT_TRUE(back == piece);
  }
  open.send(piece);
  EXPECT_LE(open.read_to_end().size(), (64U << 10) - 6 * piece.size());
  replica(0).log().await({{"event", "limit"}, {"limit", "upload"}});
}

TEST_F(Replicas, AGreetingThatWaitsForItsBlockNeverLeavesUncounted) {
  const auto greeter = kSite.on(8000);
  std::atomic<int> greetings = 0;
  const TcpOrigin origin(greeter.endpoint(), [&](Connection& client) {
    client.send(std::string(8000, 'g'));
    ++greetings;
    client.read_some();
  });
  start_replicas("limits: {download: 64KiB}", "allow: [site.example, 'site.example:8000']");
  const auto open_at = [&](int index) {
    auto connection = to(index);
    connection.send(request("CONNECT " + greeter.authority(), greeter.authority()));
    EXPECT_EQ(read_head(connection).status, 200);
    return connection;
  };
  EXPECT_EQ(open_at(1).read(8000), std::string(8000, 'g'));
  ASSERT_EQ(alice(0), "allow");
  links_[0].is_cut = true;
  auto open = open_at(0);
  ASSERT_TRUE(eventually([&] { return greetings == 2; }));
  ASSERT_EQ(bob(0), "allow");  // by now the gate has read the greeting
  open.send(request("GET /", "other.example"));
  EXPECT_FALSE(contains(open.read_some(), "ggg"));
}

TEST_F(Replicas, CountANameOnceWhicheverOfThemLooksItUp) {
  dns_.add("*.site.example", kSite.address);
  start_replicas("limits: {dns_names: 2}", "allow: [.site.example]");
  const auto rcode = [&](int index, const std::string& name) {
    Connection resolver(connected_socket(replica(index).dns_address(), SOCK_DGRAM));
    resolver.send(dns_query(1, name));
    return rcode_of(resolver.read_some());
  };
  for (int index = 0; index < kCount; ++index) {
    EXPECT_EQ(alice(index), "allow");
    EXPECT_EQ(rcode(index, "second.site.example"), 0);
  }
  EXPECT_EQ(rcode(1, "third.site.example"), 3);
  EXPECT_EQ(verdict_of(get(to(2), Place{"third.site.example", kSite.address})), "budget");
  replica(2).log().await({{"event", "limit"}, {"limit", "dns_names"}});
  redis_.reset();
  await_metric(0, "weir_store_up", 0);
  EXPECT_EQ(rcode(0, "third.site.example"), 2);
  EXPECT_EQ(rcode(0, "second.site.example"), 0);
  EXPECT_EQ(dns_.count("third"), 0);
}

TEST_F(Replicas, ShareEachTokensBudgetWhichEndsWithTheToken) {
  start_replicas("limits: {requests: 6}, token_limits: {requests: 4}");
  const auto greedy = bearer(token("alice", {"--id", "greedy"})), other = bearer(token("alice"));
  for (int count = 0; count < 7; ++count)
    EXPECT_EQ(alice(count % kCount, greedy), count < 4 ? "allow" : "budget");
  EXPECT_GT(std::stoi(ask_redis("TTL weir:requests:token:alice:greedy").substr(1)), 0);
  EXPECT_TRUE(eventually([&] {
    for (int index = 0; index < kCount; ++index) alice(index, other);
    return served() >= 6;
  }));
  EXPECT_EQ(served(), 6);
}

TEST_F(Replicas, ShareARulesBudgetAndItsWindow) {
  start_replicas("", "allow: [{rule: site.example, limits: {requests: 2, window: 2s}}]");
  const auto began = Clock::now();
  EXPECT_EQ(alice(0), "allow");
  EXPECT_TRUE(eventually([&] { return alice(1) == "budget"; }));
  EXPECT_EQ(bob(2), "allow");
  EXPECT_TRUE(eventually([&] { return alice(2) == "allow"; }));
  EXPECT_GE(Clock::now() - began, Duration(1990));
}

TEST_F(Replicas, ShareTheCapOnAModelsTokens) {
  const HttpOrigin model("203.0.113.10:8080", [](const Message&) {
    return response(200, R"({"type":"message","usage":{"input_tokens":100,"output_tokens":300}})",
                    "Content-Type: application/json\r\n");
  });
  start_replicas("", "allow: [{rule: 'site.example:8080', model: {api: anthropic, tokens: 1000}}]");
  const auto ask = [&](int index) {
    auto connection = to(index);
    return round_trip(connection, request("POST http://site.example:8080/v1/messages", "site.example:8080",
                                          "Content-Type: application/json\r\n",
                                          R"({"model":"m","max_tokens":300,"messages":[]})"))
        .status;
  };
  for (int index = 0; index < kCount; ++index) EXPECT_EQ(ask(index), 200);
  for (int index = 0; index < kCount; ++index) EXPECT_EQ(ask(index), 403);
  EXPECT_EQ(model.requests().size(), 3U);
}

TEST_F(Replicas, ARevocationAndAQuarantineReachAllAndOutlastThem) {
  start_replicas("");
  const auto leaked = bearer(token("alice", {"--id", "leaked"}));
  auto open = tunnel(to(1), kSite, leaked), of_bob = tunnel(to(2, "10.8.0.1"), kSite);
  EXPECT_EQ(ctl_at(0, {"revoke", "leaked"}).out, "revoked leaked\n");
  // Time is counted in its calls to the store, four a second, so that a slow machine passes too.
  const int calls = metric(2, "weir_store_calls_total");
  ASSERT_TRUE(eventually([&] { return metric(2, "weir_store_calls_total") >= calls + 3; }));
  EXPECT_EQ(alice(2, leaked), "token-revoked");
  EXPECT_TRUE(open.at_end());
  EXPECT_TRUE(echoes(of_bob));
  EXPECT_EQ(ctl_at(1, {"quarantine", "bob"}).code, 0);
  EXPECT_TRUE(of_bob.at_end());
  replica(2).log().await(
      {{"event", "control"}, {"action", "quarantine"}, {"client", "bob"}, {"cause", "store"}});

  for (int index = 0; index < kCount; ++index) kill(index);
  for (int index = 0; index < kCount; ++index) {
    restart(index);
    EXPECT_EQ(alice(index, leaked), "token-revoked");
    EXPECT_EQ(bob(index), "quarantined");
  }
  EXPECT_EQ(served(), 0);
  EXPECT_TRUE(ctl_at(0, {"status"}).mentions("quarantined  bob\nrevoked      1\nstore        connected"));
  EXPECT_EQ(ctl_at(2, {"release", "bob"}).code, 0);
  EXPECT_TRUE(eventually([&] { return bob(0) == "allow"; }));
  EXPECT_EQ(alice(0), "allow");
}

TEST_F(Replicas, OneThatIsCutOffSpendsItsLeaseAndSaysSoAndCatchesUp) {
  start_replicas("limits: {requests: 320}");
  const auto first = bearer(token("alice", {"--id", "first"})),
             second = bearer(token("alice", {"--id", "second"}));
  EXPECT_EQ(ctl_at(0, {"revoke", "first"}).code, 0);
  EXPECT_EQ(alice(0), "allow");
  EXPECT_EQ(page(0, "/readyz").body, "ok\n");
  EXPECT_EQ(page(0, "/readyz/store").status, 200);

  links_[0].is_cut = true;
  EXPECT_EQ(exhaust(0, "store-unavailable"), 19);
  EXPECT_EQ(get(to(0), kSite).status, 503);
  EXPECT_EQ(bob(0), "allow");
  EXPECT_EQ(alice(0, first), "token-revoked");
  EXPECT_EQ(metric(0, "weir_store_up"), 0);
  EXPECT_EQ(page(0, "/readyz").status, 200);
  EXPECT_TRUE(page(0, "/readyz").body.starts_with("degraded: the store"));
  EXPECT_EQ(page(0, "/readyz/store").status, 503);
  EXPECT_EQ(ctl_at(0, {"status"}).code, 1);
  const auto alone = ctl_at(0, {"quarantine", "bob"});
  EXPECT_TRUE(alone.code == 1 && alone.mentions("on this replica only")) << alone;
  EXPECT_EQ(bob(0), "quarantined");
  EXPECT_EQ(bob(1), "allow");
  EXPECT_EQ(ctl_at(1, {"revoke", "second"}).code, 0);
  EXPECT_EQ(exhaust(1), 300);

  links_[0].is_cut = false;
  await_metric(0, "weir_store_up", 1);
  EXPECT_EQ(alice(0, second), "token-revoked");
  EXPECT_EQ(alice(0), "budget");
  EXPECT_TRUE(eventually([&] { return bob(2) == "quarantined"; }));
}

class ReplicasAfterALoss : public Replicas, public testing::WithParamInterface<std::string> {};

TEST_P(ReplicasAfterALoss, FillTheStoreAgain) {
  start_replicas("limits: {requests: 12}");
  const auto leaked = bearer(token("alice", {"--id", "leaked"}));
  EXPECT_EQ(alice(0), "allow");
  EXPECT_EQ(ctl_at(0, {"quarantine", "bob"}).code, 0);
  if (GetParam() == "OlderSnapshot") ask_redis("SAVE");
  EXPECT_EQ(ctl_at(0, {"release", "bob"}).code, 0);
  EXPECT_EQ(ctl_at(1, {"revoke", "leaked"}).code, 0);
  for (int count = 0; count < 7; ++count) EXPECT_EQ(alice(count < 3 ? 1 : 2), "allow");
  replica(2).log().await({{"action", "revoke"}});
  kill(1);

  if (GetParam() == "Flush") {
    ask_redis("FLUSHALL");
  } else {
    start_redis();
  }
  await_metric(0, "weir_store_losses_total", 1);
  await_metric(2, "weir_store_losses_total", 1);
  await_metric(0, "weir_store_up", 1);
  // It has seen a total of 1, and must wait for what the last one has seen.
  EXPECT_EQ(exhaust(0), 4);
  restart(1);
  EXPECT_EQ(alice(1), "budget");
  EXPECT_EQ(alice(1, leaked), "token-revoked");
  EXPECT_EQ(bob(1), "allow");
}

INSTANTIATE_TEST_SUITE_P(, ReplicasAfterALoss, testing::Values("EmptyRestart", "OlderSnapshot", "Flush"),
                         [](const auto& one) { return one.param; });

TEST_F(Replicas, NobodyLeasesForAMomentAfterALoss) {
  start_replicas("limits: {requests: 12}");
  const auto lost = Clock::now();
  ask_redis("FLUSHALL");
  EXPECT_EQ(alice(0), "allow");
  EXPECT_GE(Clock::now() - lost, Duration(1900));
}

TEST_F(Replicas, OneThatStartsWithoutTheStoreLetsNobodyInUntilItHasReadIt) {
  redis_.reset();
  start_replicas("");
  EXPECT_EQ(bob(0), "store-unavailable");
  EXPECT_EQ(page(0, "/readyz").status, 503);
  EXPECT_EQ(page(0, "/healthz").status, 200);
  EXPECT_TRUE(replica(0).process().so_far().mentions("cannot use the store at 10.6.0.2"));
  EXPECT_EQ(site_.connections(), 0);
  start_redis();
  EXPECT_TRUE(eventually([&] { return page(0, "/readyz").status == 200; }));
  EXPECT_EQ(bob(0), "allow");
}

TEST_F(Replicas, AStateFolderFillsTheStoreButUndoesNoRelease) {
  start_replicas("");
  std::string saved = "quarantine bob\n";
  for (int count = 0; count < 1500; ++count) saved += fmt::format("revoke token {}\n", count);
  folder_.write("saved/containment", saved);
  restart(0, {"--state", folder_ / "saved"});
  EXPECT_TRUE(
      eventually([&] { return ctl_at(1, {"status"}).mentions("quarantined  bob\nrevoked      1500"); }));
  EXPECT_EQ(ctl_at(1, {"release", "bob"}).code, 0);
  restart(0, {"--state", folder_ / "saved"});
  EXPECT_EQ(bob(0), "allow");
}

TEST_F(Replicas, AFullStoreTakesNoMoreChangesAndSaysSo) {
  ask_redis(
      R"(EVAL "for i = 0, 199998 do redis.call('ZADD', KEYS[1], i, 'release ' .. i .. ' a') end" 1 weir:contained)");
  folder_.write("saved/containment", "revoke first\nrevoke second\n");
  policy_ = policy(kAllowSite);
  restart(0, {"--state", folder_ / "saved"});
  ASSERT_TRUE(eventually([&] { return ask_redis("ZCARD weir:contained") != ":199999\r\n"; }));
  EXPECT_EQ(alice(0), "allow");
  EXPECT_TRUE(ctl_at(0, {"quarantine"}).mentions("holds 200,000 changes"));
  EXPECT_EQ(alice(0), "quarantined");
  EXPECT_EQ(ask_redis("ZCARD weir:contained"), ":200000\r\n");
}

TEST_F(Replicas, TheStoreIsReachedByNameOverTlsWithAPasswordThatShowsNowhere) {
  const Authority authority;
  const auto identity = authority.issue({"store.example"});
  dns_.add("store.example", "10.6.0.1");
  start_redis({"--tls-port",
               "6380",
               "--tls-cert-file",
               identity.certificate,
               "--tls-key-file",
               identity.key,
               "--tls-auth-clients",
               "no",
               "--requirepass",
               "made-up-one",
               "--user",
               "gate",
               "on",
               ">made-up-two",
               "~weir:*",
               "+@read",
               "+@write",
               "+@scripting",
               "+time",
               "+info",
               "+select"});
  const Words trusted = {"--store-ca", authority.root().certificate};
  const auto text = policy(kAllowSite, "limits: {requests: 1}");
  const auto refusal = [&](const Words& flags, const Launch& launch = {}) {
    const auto outcome = run_weir(Words{"serve", "--listen", "127.0.0.1:0", "--store"} + flags, launch);
    EXPECT_TRUE(outcome.code != 0 && !outcome.mentions("made-up")) << outcome;
    return outcome;
  };
  const Words url = {"rediss://store.example:6380"};
  EXPECT_TRUE(refusal(url).mentions("--store-ca"));
  EXPECT_TRUE(refusal(Words{"rediss://10.6.0.1:6380"} + trusted).mentions("certificate"));
  EXPECT_TRUE(refusal(url + trusted).mentions("it needs a password"));
  EXPECT_TRUE(
      refusal(url + trusted, {.env = {"WEIR_STORE_PASSWORD=made-up-no"}}).mentions("does not accept"));
  EXPECT_TRUE(refusal({"redis://:made-up-one@10.6.0.1"}).mentions("--store-password-file"));
  EXPECT_TRUE(refusal(url + Words{"--store-prefix", std::string(65, 'a')}).mentions("up to 64"));
  EXPECT_TRUE(refusal(url + Words{"--store-password-file", folder_.write("long", std::string(4097, 'a'))})
                  .mentions("--store-password-file: "));

  start(text, Words{"--store"} + url + trusted, {.env = {"WEIR_STORE_PASSWORD=made-up-one"}});
  EXPECT_EQ(get(kSite).status, 200);
  const Words as_user = {"--store-password-file", folder_.write("password", "made-up-two\n"), "--store"};
  start(text, trusted + as_user + Words{"rediss://gate@store.example:6380"});
  EXPECT_EQ(verdict_of(get(kSite)), "budget");
  start(text, trusted + as_user + Words{"rediss://gate@store.example:6380/2"});
  EXPECT_EQ(get(kSite).status, 200);
  EXPECT_FALSE(contains(log().text(), "made-up"));
}

TEST_F(SharedGate, ASidecarIsQuarantinedWithoutAName) {
  start(policy(kAllowSite));
  auto open = tunnel(connect(), kSite);
  EXPECT_TRUE(ctl({"quarantine", "job"}).mentions("without a name"));
  EXPECT_EQ(ctl({"quarantine"}).out, "quarantined this sandbox\n");
  EXPECT_TRUE(open.at_end());
  start(policy(kAllowSite));
  EXPECT_EQ(get(kSite).header("Weir-Reason"), "quarantined");
  EXPECT_EQ(log().await({{"reason", "quarantined"}})["hint"], "weir ctl release");
  EXPECT_EQ(site_.connections(), 0);
  EXPECT_EQ(ctl({"release"}).code, 0);
  EXPECT_EQ(get(kSite).status, 200);

  start(policy(kAllowSite, "clients: {local: {sources: [127.0.0.1]}}"));
  EXPECT_TRUE(ctl({"quarantine"}).mentions("name one"));
  EXPECT_EQ(get(kSite).status, 200);
}

TEST_F(SharedGate, ARunIsQuarantinedWithoutAName) {
  Box box(policy(kAllowSite));
  auto job = box.start(shell(
      "echo ready; while read -r x; do curl -s site.example; getent hosts site.example || echo none; done"));
  job.await_output("ready");
  EXPECT_EQ(run_weir({"ctl", "quarantine"}).out, "quarantined this sandbox\n");
  job.write("\n");
  job.await_output("none");
  box.log().await({{"event", "request"}, {"reason", "quarantined"}});
  EXPECT_EQ(site_.connections() + dns_.count("site"), 0);
  EXPECT_EQ(run_weir({"ctl", "release"}).code, 0);
  job.write("\n");
  job.await_output(HttpOrigin::kGreeting);
}

TEST_F(SharedGate, AQuarantineShutsARunsPublishedPorts) {
  Box box(policy(""), {"--publish", "8123"});
  auto job = box.start(Words{"python3", "-c", R"(
import socket
server, clients = socket.create_server(('127.0.0.1', 8123)), []
print('ready', flush=True)
while True:
    clients.append(server.accept()[0])
    clients[-1].send(b'%d' % len(clients)))"});
  job.await_output("ready");
  Connection open("127.0.0.1:8123");
  EXPECT_EQ(open.read_some(), "1");
  EXPECT_EQ(run_weir({"ctl", "quarantine"}).code, 0);
  EXPECT_TRUE(open.at_end());
  EXPECT_TRUE(Connection("127.0.0.1:8123").at_end());
  EXPECT_EQ(run_weir({"ctl", "release"}).code, 0);
  EXPECT_EQ(Connection("127.0.0.1:8123").read_some(), "2");
}

}  // namespace
}  // namespace weir::lab
