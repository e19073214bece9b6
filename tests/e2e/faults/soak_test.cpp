// Mixed traffic and reloads: for a moment among the tests, and at length under ./dev soak.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <ctime>
#include <functional>
#include <memory>

#include "tests/e2e/faults/fixture.hpp"
#include "tests/e2e/faults/forgetful_origin.hpp"
#include "tests/lab/dns_messages.hpp"
#include "tests/lab/job_issuer.hpp"
#include "tests/lab/peers.hpp"

namespace weir::lab {
namespace {

using namespace std::string_literals;
using namespace std::chrono_literals;

// Read before the lab clears the environment.
const char* const kSecondsText = std::getenv("WEIR_SOAK_SECONDS");
const int kSeconds = kSecondsText != nullptr ? std::stoi(kSecondsText) : 0;
const bool kAtLength = kSeconds > 0;
// Ten times the benchmark's 64.
const int kClients = kAtLength ? 640 : 24;
const int kBoxedClients = kAtLength ? 12 : 2;
const Duration kPause = kAtLength ? 100ms : 20ms;
constexpr long kPipeDescriptors = 32;

const Place kApi{"api.example", kAiling.address, 443};
const Place kCollector{"collector.example", "10.4.3.1", 4318};
constexpr const char* kStore = "127.0.0.1:6379";

// Limits that nobody reaches, so that everything is counted.
constexpr std::string_view kSharedGate = R"(
audit: {{rotate: 16MiB, keep: 4}}
tls: {{trust: [{root}], ca: {{cert: {root}, key: {key}}}}}
tokens:
  oidc: [{{issuer: "https://api.example", audience: weir, jwks: "https://api.example/keys", ca: {root}}}]
packages: {{min_age: 7d}}
clients:
  build:
    sources: [127.0.0.1]
    claims: {{repository: "acme/*"}}
    limits: {{requests: 1000000, download: 100GiB, dns_names: 100000, window: 10s}}
    token_limits: {{requests: 1000, download: 1GiB}}
    credentials:
      - {{name: TOKEN, kind: oauth2, from: {{file: {secret}}}, client_id: soak, placeholder: weir-stand-in,
         token_url: "https://api.example/token", for: [api.example/minted]}}
      - {{kind: aws, from: {{file: {aws}}}, placeholder: AKIAMADEUP, for: [api.example/signed]}}
)";

// A request, and the answer that it must get.
struct Errand {
  std::string request;
  int status = 200;
  std::optional<std::string> body;
};

// The memory and descriptors of one process over time.
struct Usage {
  void sample() {
    memory.push_back(memory_kib(pid, "VmRSS"));
    descriptors.push_back(open_descriptors(pid));
  }

  void expect_flat() const {
    for (int quarter = 0; quarter < 4; ++quarter)
      fmt::print("{}, quarter {}: at most {} KiB and {} descriptors\n", name, quarter + 1,
                 peak(memory, quarter), peak(descriptors, quarter));
    // The first quarter fills the caches and pools. A few more connections are much to a process that has
    // few.
    EXPECT_LT(peak(memory, 3), peak(memory, 1) * 5 / 4) << name;
    EXPECT_LT(peak(descriptors, 3), std::max(peak(descriptors, 1) * 5 / 4, peak(descriptors, 1) + 40))
        << name;
  }

  // The highest sample of a quarter of the run, counted from 0.
  static long peak(const std::vector<long>& samples, std::ptrdiff_t quarter) {
    const auto size = std::ssize(samples) / 4;
    return *std::max_element(samples.begin() + quarter * size, samples.begin() + (quarter + 1) * size);
  }

  std::string name;
  pid_t pid = 0;
  std::vector<long> memory, descriptors;
};

class Soak : public testing::Test {
 protected:
  enum class Way { proxied, connect, socks, inspected, api, dns };

  Soak() {
    for (const auto& place : {kHealthy, kAiling, kApi, kHealthy.named("*.many.example")})
      dns_.add(place.host, place.address, 5);
    folder_.write("secret", "the-clients-secret", 0600);
    folder_.write("aws", R"({"AccessKeyId": "AKIAREAL", "SecretAccessKey": "the-signing-secret"})", 0600);
  }

  std::string policy_text(int version) const {
    return policy(fmt::format("allow: [healthy.example, {{rule: ailing.example, inspect: true}}, v{}.example,"
                              " '*.many.example', api.example/minted, api.example/signed,"
                              " {{rule: api.example/graphql, graphql: {{query: '*'}}}},"
                              " {{rule: api.example/npm, registry: npm}}]",
                              version),
                  fmt::format(kSharedGate, fmt::arg("root", authority_.root().certificate),
                              fmt::arg("key", authority_.root().key), fmt::arg("secret", folder_ / "secret"),
                              fmt::arg("aws", folder_ / "aws")));
  }

  // What every origin answers. By default it echoes the body.
  std::string answer(const Message& asked) {
    const auto& target = asked.target;
    const auto has = [&](std::string_view secret) { return contains(asked.header("Authorization"), secret); };
    if (target == "/large") return response(200, large_);
    if (target == "/keys") return response(200, issuer_.key_set());
    if (target == "/token")
      return response(200, fmt::format(R"({{"access_token":"minted-token-{}","expires_in":20}})", ++minted_));
    if ((target == "/minted" && !has("Bearer minted-token-")) || (target == "/signed" && !has("=AKIAREAL/")))
      return response(401);
    if (target == "/v1/logs") return ++exports_, response(200, "{}");
    if (!target.starts_with("/npm/") || target.ends_with(".tgz")) return response(200, asked.body);
    return response(200,
                    R"({"versions":{"1.0.0":{},"2.0.0":{}},)"
                    R"("time":{"1.0.0":"2020-01-01T00:00:00Z","2.0.0":"2099-01-01T00:00:00Z"}})",
                    "Content-Type: application/json\r\n");
  }

  Connection open(const std::string& proxy, Way way, const Place& place, const std::string& login) const {
    Connection connection(proxy);
    if (way == Way::socks) {
      connection.send("\5\1\0"s + socks_request(place));
      connection.read(2);
      if (read_socks_reply(connection) != 0) throw Failure("SOCKS was refused");
    } else if (way != Way::proxied) {
      connection.send(request("CONNECT " + place.authority(), place.host, login));
      if (const auto head = read_head(connection); head.status != 200) throw Failure(head.head);
      if (place.port == 443) connection.start_tls(place.host, authority_.root().certificate);
    }
    return connection;
  }

  // Content rules, credentials and packages, each with what it lets pass and what it stops.
  static Errand api_errand(int number, int step) {
    const auto post = [](const std::string& path, const std::string& body, std::string_view fields = {}) {
      return Errand{request("POST " + path, kApi.host, fields, body), 200, body};
    };
    const auto package = fmt::format("GET /npm/p{}", number % 1000);
    const auto file = fmt::format("{}/-/p{}-", package, number % 1000);
    const auto signature = fmt::format(
        "X-Amz-Date: 20300101T000000Z\r\nAuthorization: AWS4-HMAC-SHA256 "
        "Credential=AKIAMADEUP/20300101/eu-west-1/sqs/aws4_request, SignedHeaders=host;x-amz-date, "
        "Signature={:064}\r\n",
        0);
    const std::array errands = {post("/graphql", fmt::format(R"({{"query":"{{field{}}}"}})", number)),
                                Errand{post("/graphql", R"({"query":"mutation{drop}"})").request, 403},
                                post("/minted", "for a token", "Authorization: Bearer weir-stand-in\r\n"),
                                post("/signed", "for a signature", signature),
                                Errand{request(package, kApi.host)},
                                Errand{request(file + "1.0.0.tgz", kApi.host)},
                                Errand{request(file + "2.0.0.tgz", kApi.host), 403}};
    return errands.at(step % errands.size());
  }

  // A connection's worth of requests, each answer checked. Some end by a reset in mid-response.
  void visit(const std::stop_token& stop, const std::string& proxy, Way way, int number) {
    const auto place = way == Way::api ? kApi : way == Way::inspected ? kAiling.on(443) : kHealthy;
    const auto url = way == Way::proxied ? "http://" + place.host : "";
    // The others are known by their address.
    const auto login =
        number / 6 % 2 == 0 ? "Proxy-Authorization: Bearer " + issuer_.token_for(number) + "\r\n" : "";
    const auto fields = way == Way::proxied ? login : "";
    const auto errand_at = [&](int step) -> Errand {
      if (way == Way::api) return api_errand(number, step);
      if (step == 3) return {request("GET " + url + "/large", place.host, fields), 200, large_};
      if (step == 5 && way == Way::proxied)
        return {request(fmt::format("GET http://n{}.invalid/", number), "x", fields), 403};
      const auto body = fmt::format("{}/{}", number, step);
      return {request("POST " + url + "/", place.host, fields, body), 200, body};
    };
    auto connection = open(proxy, way, place, login);
    for (int step = 0; step < 10 + number % 20 && !stop.stop_requested(); ++step, ++exchanges_) {
      const auto errand = errand_at(step);
      const auto got = round_trip(connection, errand.request);
      if (got.status != errand.status || (errand.body && got.body != *errand.body))
        throw Failure(
            fmt::format("a wrong answer to {}\n{}{}", errand.request, got.head, got.body.substr(0, 300)));
      std::this_thread::sleep_for(kPause);
    }
    if (number % 5 != 0 || way == Way::api) return;
    connection.send(errand_at(3).request);
    read_head(connection);
    connection.reset();
  }

  // A new name, a denied one, and others from the cache.
  void look_up(const std::stop_token& stop, const std::string& resolver, int number) {
    const bool over_tcp = number / 6 % 4 == 0;
    Connection connection(connected_socket(resolver, over_tcp ? SOCK_STREAM : SOCK_DGRAM));
    for (int step = 0; step < 10 && !stop.stop_requested(); ++step, ++exchanges_) {
      const auto name = fmt::format("n{}.{}", number, step == 5 ? "invalid" : "many.example");
      connection.send(over_tcp ? framed(dns_query(step, name)) : dns_query(step, name));
      const auto reply =
          over_tcp ? connection.read(ByteReader(connection.read(2)).u16()) : connection.read_some();
      if (id_of(reply) != step || rcode_of(reply) != (step == 5 ? 3 : 0))
        throw Failure(fmt::format("the code {} in the answer for {}", rcode_of(reply), name));
      std::this_thread::sleep_for(kPause);
    }
  }

  void keep_visiting(const std::stop_token& stop, const std::string& proxy, const std::string& resolver) {
    try {
      while (!stop.stop_requested()) {
        const int number = ++visits_;
        const auto way = static_cast<Way>(number % 6);
        way == Way::dns ? look_up(stop, resolver, number) : visit(stop, proxy, way, number);
      }
    } catch (const Failure& failure) {
      ADD_FAILURE() << failure.what();
    }
  }

  const std::string large_ = noise(300'000);
  const TempDir folder_;
  const Authority authority_;
  const JobIssuer issuer_;
  DnsServer dns_;
  std::atomic<int> visits_ = 0, minted_ = 0, exports_ = 0;
  std::atomic<long> exchanges_ = 0;
};

TEST_F(Soak, MixedTrafficAndReloadsLeaveMemoryAndDescriptorsFlat) {
  if (!kAtLength && !has_peer("redis-server"))
    GTEST_SKIP() << "Redis is not in build/peers; ./dev test puts it there";
  raise_descriptor_limit();
  const HttpOrigin::Handler handler = [this](const Message& asked) { return answer(asked); };
  const ForgetfulOrigin plain(kHealthy, handler), unusual(kHealthy.on(8080), handler),
      collector(kCollector, handler);
  const ForgetfulOrigin secure(kApi, handler, authority_.issue({kAiling.host, kApi.host}));
  const ForgetfulOrigin greeter(kHealthy.on(25), handler, {}, "220 ready\r\n");
  const auto store = start_redis_server(kStore, folder_.path());

  Serve gate(policy_text(0), {"--threads", "2", "--dns", "127.0.0.1:0", "--store", "redis://"s + kStore});
  const auto resolver = gate.dns_address();
  const pid_t pid = gate_of(gate.process());
  const auto at_rest = open_descriptors(pid);
  Process exporter({weir_path(), "log", "export", gate.log().path(), "-f", "--format", "otlp", "--to",
                    "http://" + kCollector.endpoint(), "--checkpoint", folder_ / "exported"},
                   {.limit = 1h});
  Box box(policy("allow: ['healthy.example:25,80,8080', {rule: ailing.example, inspect: true}]",
                 fmt::format("tls: {{trust: [{}]}}", authority_.root().certificate)));
  box.work().write("client.py", read_text(source_path("tests/e2e/faults/soak_client.py")));
  auto run = box.start({"python3", "-IS", "client.py", std::to_string(kBoxedClients), "0.2"}, {.limit = 1h});
  run.await_output("visiting");

  std::vector<Usage> usages = {{"the shared gate", pid},
                               {"its supervisor", gate.process().pid()},
                               {"the export", exporter.pid()},
                               {"the box's gate", gate_of(run)},
                               {"the box's supervisor", run.pid()}};
  const int reloads = kAtLength ? kSeconds : 8;
  {
    std::vector<std::jthread> clients;
    while (std::ssize(clients) < kClients)
      clients.emplace_back(
          [&](const std::stop_token& stop) { keep_visiting(stop, gate.address(), resolver); });
    for (int version = 1; version <= reloads && !HasFailure(); ++version) {
      std::this_thread::sleep_for(kAtLength ? 1s : 250ms);
      ASSERT_TRUE(run.running()) << run.so_far();
      ASSERT_TRUE(exporter.running()) << exporter.so_far();
      write_text(gate.policy_path() + ".new", policy_text(version));
      ASSERT_EQ(std::rename((gate.policy_path() + ".new").c_str(), gate.policy_path().c_str()), 0);
      gate.process().signal(SIGHUP);
      for (auto& usage : usages) usage.sample();
    }
    for (auto& client : clients) client.request_stop();
  }
  ASSERT_FALSE(HasFailure()) << gate.process().so_far().err.substr(0, 2000);
  EXPECT_GT(exchanges_, kClients);
  EXPECT_TRUE(gate.process().so_far().mentions("reloaded: the policy is now")) << gate.process().so_far();
  run.close_input();
  const auto boxed = run.wait();
  EXPECT_EQ(boxed.code, 0) << boxed;
  // With the clients gone, only the threads' pipes and resolver sockets and the pooled connections remain.
  EXPECT_TRUE(eventually([&] {
    return open_descriptors(pid) <=
           at_rest + 2 * (kPipeDescriptors + 2) + plain.open_connections() + secure.open_connections();
  })) << open_descriptors(pid);
  // It would end with 1 if rotation had overtaken it.
  exporter.signal(SIGTERM);
  const auto exported = exporter.wait();
  EXPECT_EQ(exported.code, 0) << exported;
  EXPECT_GT(exports_, 0);
  if (!kAtLength) return;

  fmt::print("{} clients, {} connections, {} requests, {} reloads, {} tokens minted, {} batches exported\n{}",
             kClients, visits_.load(), exchanges_.load(), reloads, minted_.load(), exports_.load(),
             boxed.out.substr(boxed.out.find('\n') + 1));
  for (const auto& usage : usages) usage.expect_flat();
}

}  // namespace
}  // namespace weir::lab
