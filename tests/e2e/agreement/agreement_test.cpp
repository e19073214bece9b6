#include <fmt/core.h>
#include <gtest/gtest.h>

#include <list>
#include <random>

#include "base/result.hpp"
#include "tests/lab/dns_server.hpp"
#include "tests/lab/gateway.hpp"
#include "tests/lab/origin.hpp"

namespace weir::lab {
namespace {

const Place kPlaces[] = {
    {"a.example", "203.0.113.10"},
    {"b.a.example", "203.0.113.11"},
    {"six.example", "2001:db8::12"},
    {"db.example", "10.1.2.3"},
    {"203.0.113.13", "203.0.113.13"},
    {"10.1.2.4", "10.1.2.4"},
    {"near.example", std::string(kLinkLocal)},
};
constexpr int kPorts[] = {80, 443, 7000};

struct Question {
  Place place;
  std::string line;  // "METHOD /PATH"
  Json on_request;
  Json on_tunnel;
};

class Agreement : public testing::TestWithParam<int> {
 protected:
  Agreement() {
    Words names;
    for (const auto& place : kPlaces) names.push_back(place.host);
    const auto identity = origins_authority_.issue(names);
    for (const auto& place : kPlaces) {
      if (place.host != place.address) dns_.add(place.host, place.address);
      for (const int port : kPorts)
        origins_.emplace_back(place.on(port).endpoint(), nullptr, port == 443 ? identity : Identity());
    }
    trust_ = folder_.write("trust.pem", read_text(origins_authority_.root().certificate) +
                                            read_text(gates_authority_.root().certificate));
  }

  std::string one_of(const Words& choices) { return choices[random_() % choices.size()]; }

  std::string random_rules(int count, bool allows) {
    std::string rules;
    for (; count > 0; --count) {
      const auto host = one_of({"a.example", ".a.example", "*.example", "s*.example", "db.example",
                                "near.example", "203.0.113.13", "10.1.0.0/16:80,7000"});
      const auto ports = contains(host, ":") ? "" : one_of({"", "", ":443", ":80,7000", ":*"});
      const auto methods = one_of({"", "", "GET ", "POST,PUT "});
      const auto path = one_of({"", "", "/api", "/*/x"});
      const auto options = one_of({"", "", ", addresses: [10.1.2.0/24]", ", inspect: true"});
      const bool has_options = allows && contains(host, "example");
      rules += fmt::format(fmt::runtime(has_options ? "{{rule: '{}{}{}{}'{}}}, " : "'{}{}{}{}', "), methods,
                           host, ports, path, options);
    }
    return rules;
  }

  std::string random_policy() {
    const Words modes = {"allowlist", "public", "observe"};
    const auto allow = random_rules(6, true);
    const auto deny = random_rules(2, false);
    return policy(
        fmt::format("mode: {}\nallow: [{}]\ndeny: [{}]", modes[GetParam() % modes.size()], allow, deny),
        fmt::format("tls: {{trust: [{}], ca: {{cert: {}, key: {}}}}}", origins_authority_.root().certificate,
                    gates_authority_.root().certificate, gates_authority_.root().key));
  }

  // One for each host and port, since the log folds a denial that repeats.
  std::vector<Question> explained_questions(const std::string& policy_text) {
    std::vector<Question> questions;
    for (const auto& place : kPlaces) {
      Words command = {"explain", "-p",        folder_.write("policy.yaml", policy_text),
                       "--json",  "--address", place.address};
      for (const int port : kPorts) {
        const auto method = one_of({"GET", "GET", "POST", "DELETE"});
        const auto path =
            one_of({"/", "/api", "/api/x?q", "/api/x", "/apis", "/API/x", "/api/../x", "/%61pi/x"});
        const auto authority = place.on(port).authority();
        questions.push_back({place.on(port), method + " " + path});
        command =
            command + Words{fmt::format("{} http{}://{}{}", method, port == 443 ? "s" : "", authority, path),
                            authority};
      }
      const auto outcome = run_weir(command);
      const auto verdicts = Json::parse_lines(outcome.out);
      if (verdicts.size() != 2 * std::size(kPorts)) throw Failure(outcome.out + outcome.err);
      auto question = questions.end() - std::ssize(kPorts);
      for (std::size_t i = 0; i < verdicts.size(); i += 2, ++question) {
        question->on_request = verdicts[i];
        question->on_tunnel = verdicts[i + 1];
      }
    }
    return questions;
  }

  // Whether the origin's answer came.
  bool is_served(Gateway& gate, Door door, const Question& question) {
    const bool tls = question.place.port == 443;
    auto bytes = gate.request(question.line, question.place);
    if (tls && door == Door::http) bytes.insert(bytes.find("://"), "s");
    try {
      auto connection = gate.open(question.place);
      if (tls && door != Door::http)
        connection.start_tls(question.place.host == question.place.address ? "" : question.place.host,
                             trust_);
      return round_trip(connection, bytes).body == HttpOrigin::kGreeting;
    } catch (const Failure&) {
      return false;
    }
  }

  std::size_t requests_seen() const {
    std::size_t count = 0;
    for (const auto& origin : origins_) count += origin.requests().size();
    return count;
  }

 private:
  std::mt19937 random_{static_cast<unsigned>(GetParam())};
  TempDir folder_;
  Authority origins_authority_;
  Authority gates_authority_;
  std::string trust_;
  DnsServer dns_;
  std::list<HttpOrigin> origins_;
};

// The last decision on a connection or a request: the one that settled it.
Json settling_record(Records& log, Door door, const Place& place) {
  const Fields wanted = {
      {"via", to_string(door)}, {"host", place.host}, {"port", std::to_string(place.port)}};
  log.await(wanted);
  auto records = log.all(wanted);
  std::erase_if(records, [](const Json& record) { return !record.has("decision"); });
  return records.at(records.size() - 1);
}

TEST_P(Agreement, ExplainSaysWhatTheGateDoesAtEveryDoor) {
  const auto policy_text = random_policy();
  SCOPED_TRACE(policy_text);
  const auto questions = explained_questions(policy_text);
  for (const auto door : {Door::http, Door::connect, Door::socks, Door::capture}) {
    Gateway gate(door, policy_text);
    std::size_t served_count = 0;
    for (const auto& question : questions) {
      SCOPED_TRACE(to_string(door) + " " + question.on_request["target"].text());
      gate.log().skip_to_end();
      const auto seen_before = requests_seen();
      const bool served = is_served(gate, door, question);
      served_count += served ? 1 : 0;
      EXPECT_EQ(served, question.on_request["decision"] != "deny") << question.on_request;
      EXPECT_EQ(requests_seen() - seen_before, served ? 1U : 0U);

      // Capture knows where the client aimed before it knows a name.
      const bool aimed_at_metadata = door == Door::capture && question.place.address == kLinkLocal;
      const auto record =
          settling_record(gate.log(), door, aimed_at_metadata ? question.place.bare() : question.place);
      EXPECT_EQ(record["decision"], question.on_request["decision"].text()) << record;
      const auto& explained = record["event"] == "connect" ? question.on_tunnel : question.on_request;
      EXPECT_EQ(record["reason"], aimed_at_metadata ? "metadata" : explained["reason"].text()) << record;
    }
    EXPECT_GT(served_count, 0U);
    EXPECT_LT(served_count, questions.size());
  }
}

// One seed for each mode.
INSTANTIATE_TEST_SUITE_P(Seed, Agreement, testing::Range(0, 3));

}  // namespace
}  // namespace weir::lab
