#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <optional>

#include "tests/lab/dns_server.hpp"
#include "tests/lab/http.hpp"
#include "tests/lab/origin.hpp"
#include "tests/lab/tls.hpp"
#include "tests/lab/weir.hpp"

namespace weir::lab {
namespace {

constexpr const char* kCollector = "10.4.3.1:4318";
constexpr const char* kCollectorUrl = "http://10.4.3.1:4318";

const Json& attribute(const Json& owner, std::string_view key) {
  for (const auto& pair : owner["attributes"].items()) {
    if (pair["key"] == key) return pair["value"].items().at(0);
  }
  return owner["none"];
}

std::vector<Json> log_records(const std::vector<Message>& requests) {
  std::vector<Json> records;
  for (const auto& sent : requests) {
    const auto json = Json::parse(sent.body);
    for (const auto& group : json["resourceLogs"].items()) {
      for (const auto& record : group["scopeLogs"].items().at(0)["logRecords"].items())
        records.push_back(record);
    }
  }
  return records;
}

// The `seq` of each record, and 0 for a report of lost ones.
std::vector<int> sequence_of(const std::vector<Message>& requests) {
  std::vector<int> numbers;
  for (const auto& record : log_records(requests))
    numbers.push_back(std::stoi("0" + attribute(record, "weir.seq").text()));
  return numbers;
}

std::vector<int> counting(int first, int last) {
  std::vector<int> numbers;
  while (first <= last) numbers.push_back(first++);
  return numbers;
}

std::string taken(const Message&) {
  return response(200, "{}");
}

class LogExport : public testing::Test {
 protected:
  void serve(std::string_view rest = {}) {
    gate_.emplace(policy("", rest), Words{"--log", log_, "--label", "team=web"},
                  Launch{.env = {"WEIR_POD_NAME=gate-0"}});
  }
  void deny(int count) {
    for (int i = 0; i < count; ++i) {
      Connection client(gate_->address());
      const auto host = fmt::format("h{}.example", ++hosts_);
      ASSERT_EQ(round_trip(client, request("GET http://" + host + "/", host)).status, 403);
    }
  }
  // Returns the last `seq`.
  int stop() {
    gate_.reset();
    return static_cast<int>(Records(log_).await({{"event", "exit"}})["seq"].number());
  }
  int write_log(int denials) {
    serve();
    deny(denials);
    return stop();
  }
  Words command(const Words& more, const char* format = "otlp") const {
    return Words{weir_path(), "log", "export", log_, "--format", format, "--checkpoint", folder_ / "sent"} +
           more;
  }

  TempDir folder_;
  std::string log_ = folder_ / "audit.jsonl";
  std::optional<Serve> gate_;
  int hosts_ = 0;
};

TEST_F(LogExport, PrintsWhatABoxDidAsOcsf) {
  const HttpOrigin origin("10.1.2.3:80");
  Box box(policy("allow: [10.1.2.3]"), {"--label", "team=web"});
  box.run(shell("curl -so page http://10.1.2.3/; curl -s https://b.example; getent hosts c.example"));
  const auto outcome = run_weir({"log", "export", box.log().path(), "--format", "ocsf"});
  ASSERT_EQ(outcome.code, 0) << outcome;
  const auto events = Json::parse_lines(outcome.out);
  EXPECT_EQ(events.size(), box.log().all().size());
  for (const char* type : {"600203", "100701", "400203", "400105", "400301", "100101", "600204"})
    EXPECT_TRUE(std::ranges::any_of(events, [&](const Json& one) { return one["type_uid"] == type; }))
        << type;
  for (const auto& event : events)
    EXPECT_TRUE(contains(event["metadata"]["tags"].text(), R"("weir.label.team","value":"web")")) << event;
}

TEST_F(LogExport, FollowsALogAcrossRotationAndAnOutageAndItsOwnRestart) {
  // It may start before the gate, and before the collector.
  Process first(command({"--to", kCollectorUrl, "-f"}));
  serve("audit: {rotate: 4KiB, keep: 50}");
  deny(30);
  first.await_output("trying again");
  deny(30);
  const HttpOrigin collector(kCollector, taken);
  first.await_output("takes records again");
  deny(5);
  first.signal(SIGTERM);
  EXPECT_EQ(first.wait().code, 0);
  deny(30);
  Process second(command({"--to", kCollectorUrl, "-f"}));
  deny(30);
  const auto last = stop();
  ASSERT_TRUE(exists(log_ + ".5"));
  EXPECT_TRUE(eventually([&] { return sequence_of(collector.requests()).back() == last; }));
  EXPECT_EQ(sequence_of(collector.requests()), counting(1, last));

  const auto sent = collector.requests().back();
  EXPECT_EQ(sent.first_line(), "POST /v1/logs HTTP/1.1");
  EXPECT_EQ(sent.header("content-type"), "application/json");
  const auto resource = Json::parse(sent.body)["resourceLogs"].items().at(0)["resource"];
  EXPECT_EQ(attribute(resource, "k8s.pod.name"), "gate-0");
  EXPECT_EQ(attribute(resource, "weir.label.team"), "web");
}

TEST_F(LogExport, SaysWhatRotationHasRemovedAndTellsTheCollector) {
  const HttpOrigin collector(kCollector, taken);
  serve("audit: {rotate: 4KiB, keep: 1}");
  EXPECT_EQ(run(command({"--to", kCollectorUrl})).code, 0);
  deny(40);
  const auto last = stop();
  const auto oldest = static_cast<int>(Records(log_ + ".1").all().front()["seq"].number());
  const auto outcome = run(command({"--to", kCollectorUrl}));
  EXPECT_EQ(outcome.code, 1);
  EXPECT_TRUE(outcome.mentions(fmt::format("records 2 to {} of {} were never exported", oldest - 1, log_)))
      << outcome;
  auto expected = counting(oldest, last);
  expected.insert(expected.begin(), {1, 0});
  EXPECT_EQ(sequence_of(collector.requests()), expected);
  EXPECT_EQ(attribute(log_records(collector.requests()).at(1), "weir.lost"), std::to_string(oldest - 2));
}

TEST_F(LogExport, GivesUpWithoutFollowAndGoesOnFromItsCheckpoint) {
  const auto last = write_log(5);
  std::atomic<int> requests = 0;
  const HttpOrigin collector(kCollector, [&](const Message& sent) {
    return ++requests == 2 ? response(503, "", "Retry-After: 31\r\n") : taken(sent);
  });
  const Launch launch{.env = {"OTEL_BLRP_MAX_EXPORT_BATCH_SIZE=2"}};
  const auto failed = run(command({"--to", kCollectorUrl}), launch);
  EXPECT_TRUE(failed.code == 2 && failed.mentions("503")) << failed;
  EXPECT_EQ(run(command({"--to", kCollectorUrl}), launch).code, 0);
  auto expected = counting(3, last);
  expected.insert(expected.begin(), {1, 2, 3, 4});
  EXPECT_EQ(sequence_of(collector.requests()), expected);
}

TEST_F(LogExport, ARefusalEndsItWithTheCauseAndLosesNothing) {
  const auto last = write_log(1);
  {
    // The reply says that it is longer than what comes.
    const HttpOrigin collector(kCollector, [](const Message&) {
      return "HTTP/1.1 400 Bad\r\nContent-Length: 900000\r\n\r\n\x1b[2Jbad" + std::string(70'000, 'x');
    });
    const auto outcome = run(command({"--to", kCollectorUrl, "-f"}));
    EXPECT_TRUE(outcome.code == 2 && outcome.mentions(R"(it answered 400: \x1b[2Jbad)")) << outcome;
    EXPECT_LT(outcome.err.size(), 800U);
    EXPECT_EQ(collector.requests().size(), 1U);
  }
  const HttpOrigin collector("10.4.3.2:4318", [](const Message&) {
    return response(200, R"({"partialSuccess":{"rejectedLogRecords":"2","errorMessage":"too old"}})");
  });
  const auto outcome = run(command({"--to", "http://10.4.3.2:4318"}));
  EXPECT_TRUE(outcome.code == 1 && outcome.mentions("rejected 2") && outcome.mentions("too old")) << outcome;
  EXPECT_EQ(sequence_of(collector.requests()), counting(1, last));
}

TEST_F(LogExport, TriesAgainWhenACollectorIsSilent) {
  write_log(1);
  const auto hole = black_hole(kCollector);
  Process exporter(command({"--to", kCollectorUrl, "-f"}), {.env = {"OTEL_EXPORTER_OTLP_TIMEOUT=100"}});
  exporter.await_output("did not answer within 100ms");
  exporter.signal(SIGTERM);
  exporter.await_output("trying for 30s more");
  exporter.signal(SIGTERM);
  EXPECT_EQ(exporter.wait().code, 2);
  EXPECT_EQ(folder_.read("sent"), "");
}

TEST_F(LogExport, SendsBatchesOfBoundedSize) {
  std::string text;
  for (int seq = 1; seq <= 530; ++seq) {
    text += fmt::format(
        R"({{"v":1,"seq":{},"time":"2026-03-14T09:15:02.000000Z","run":"r","event":"file","path":"{}"}})"
        "\n",
        seq, std::string(seq > 512 ? 30'000 : 1, 'x'));
  }
  write_text(log_, text);
  const HttpOrigin collector(kCollector, taken);
  run(command({"--to", kCollectorUrl}));
  const auto requests = collector.requests();
  ASSERT_EQ(requests.size(), 3U);
  EXPECT_EQ(sequence_of({requests[0]}), counting(1, 512));
  EXPECT_LT(requests[1].body.size(), 600'000U);
  EXPECT_EQ(collector.connections(), 1);
}

TEST_F(LogExport, UsesTheVariablesOfOpenTelemetryOverHttps) {
  write_log(1);
  DnsServer dns;
  dns.add("collector.example", "10.4.3.1");
  const Authority authority;
  const HttpOrigin collector("10.4.3.1:443", taken, authority.issue({"collector.example"}));
  Words env = {
      "OTEL_EXPORTER_OTLP_ENDPOINT=https://collector.example/otlp/", "OTEL_EXPORTER_OTLP_COMPRESSION=gzip",
      "OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20made-up", "OTEL_RESOURCE_ATTRIBUTES=zone=a"};
  const auto untrusted = run(command({}), {.env = env});
  EXPECT_TRUE(untrusted.code == 2 && untrusted.mentions("OTEL_EXPORTER_OTLP_CERTIFICATE")) << untrusted;
  EXPECT_TRUE(collector.requests().empty());

  env.push_back("OTEL_EXPORTER_OTLP_CERTIFICATE=" + authority.root().certificate);
  const auto outcome = run(command({}), {.env = env});
  ASSERT_EQ(outcome.code, 0) << outcome;
  const auto sent = collector.requests().at(0);
  EXPECT_EQ(sent.target, "/otlp/v1/logs");
  EXPECT_EQ(sent.header("authorization"), "Bearer made-up");
  EXPECT_EQ(sent.header("content-encoding"), "gzip");
  const auto json = Json::parse(output_of({"gzip", "-d"}, {.input = sent.body}));
  EXPECT_EQ(attribute(json["resourceLogs"].items().at(0)["resource"], "zone"), "a");
}

TEST_F(LogExport, ShowsAClientCertificate) {
  write_log(1);
  const Authority authority;
  const auto server = authority.issue({"127.0.0.1"}), client = authority.issue({"exporter"});
  const auto script = folder_.write("collector.py", R"(import http.server, ssl, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200 if self.connection.getpeercert() else 403)
        self.end_headers()
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(sys.argv[1], sys.argv[2])
tls.load_verify_locations(sys.argv[3])
tls.verify_mode = ssl.CERT_OPTIONAL
server = http.server.HTTPServer(("127.0.0.1", 4318), Handler)
server.socket = tls.wrap_socket(server.socket, server_side=True)
print("listening", flush=True)
server.serve_forever()
)");
  Process collector({"python3", script, server.certificate, server.key, authority.root().certificate});
  collector.await_output("listening");
  const Words env = {"OTEL_EXPORTER_OTLP_CERTIFICATE=" + authority.root().certificate};
  const auto words = command({"--to", "https://127.0.0.1:4318"});
  EXPECT_TRUE(run(words, {.env = env}).mentions("403"));
  const auto outcome =
      run(words, {.env = env + Words{"OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE=" + client.certificate,
                                     "OTEL_EXPORTER_OTLP_CLIENT_KEY=" + client.key}});
  EXPECT_EQ(outcome.code, 0) << outcome;
}

TEST_F(LogExport, OnlyAConfinedChildTalksToTheCollector) {
  write_log(1);
  const HttpOrigin collector(kCollector, taken);
  Process exporter(command({"--to", kCollectorUrl, "-f", "--denied", "--label", "team=web"}, "ocsf"));
  ASSERT_TRUE(eventually([&] { return !collector.requests().empty(); }));
  const auto records = log_records(collector.requests());
  ASSERT_EQ(records.size(), 1U);
  EXPECT_TRUE(contains(records[0]["body"].text(), R"("type_uid","value":{"intValue":"400203"})"))
      << records[0];
  const auto children = descendants(exporter.pid());
  ASSERT_EQ(children.size(), 1U);
  const auto status = read_text(fmt::format("/proc/{}/status", children[0]));
  for (const char* line :
       {"Name:\tweir-export", "NoNewPrivs:\t1", "Seccomp:\t2", "CapEff:\t0000000000000000"})
    EXPECT_TRUE(contains(status, line)) << status;
}

TEST_F(LogExport, BadInputIsRefusedWithItsCure) {
  write_log(1);
  const auto before = read_text(log_);
  const std::vector<std::pair<Words, const char*>> cases = {
      {{}, "--format ocsf"},
      {{"--format", "otlp", "--to", "collector:4318"}, "must be a URL"},
      {{"--format", "otlp", "--checkpoint", log_}, "is no checkpoint"},
      {{"--format", "otlp", "--checkpoint", folder_ / "missing/sent"}, "cannot write the checkpoint"}};
  for (const auto& [flags, cure] : cases) {
    const auto outcome = run_weir(Words{"log", "export", log_} + flags);
    EXPECT_TRUE(outcome.code == 2 && outcome.out.empty() && outcome.mentions(cure)) << outcome;
  }
  EXPECT_EQ(read_text(log_), before);
}

TEST_F(LogExport, TheAlertCommandGetsDenialsOnlyIfItAsks) {
  for (const bool asks : {false, true}) {
    serve(fmt::format("alerts: {{command: [tee, -a, '{}'], denials: {}}}", folder_.write("seen", ""), asks));
    deny(1);
    gate_.reset();
    EXPECT_EQ(contains(folder_.read("seen"), R"("reason":"not-allowed")"), asks);
  }
}

}  // namespace
}  // namespace weir::lab
