// The dashboard and the alert rules in packaging/monitoring.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <regex>
#include <set>

#include "tests/lab/http.hpp"
#include "tests/lab/peers.hpp"
#include "tests/lab/weir.hpp"

namespace weir::lab {
namespace {

std::string alert_rules() {
  return source_path("packaging/monitoring/alerts.yaml");
}

std::vector<std::string> dashboard_queries() {
  std::vector<std::string> queries;
  const auto dashboard = Json::parse(read_text(source_path("packaging/monitoring/dashboard.json")));
  for (const auto& panel : dashboard["panels"].items()) {
    for (const auto& target : panel["targets"].items()) queries.push_back(target["expr"].text());
  }
  return queries;
}

std::set<std::string> captures(const std::string& text, const char* pattern) {
  const std::regex expression(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), expression, 1), std::sregex_token_iterator()};
}

TEST(Monitoring, NamesOnlyMetricsAndLabelsThatAGateHas) {
  // A gate has the store's metrics while that is away too.
  const Serve gate("", {"--metrics", "127.0.0.1:9090", "--store", "redis://127.0.0.1:6379"});
  Connection client(gate.address());
  round_trip(client, request("GET http://a.example/", "a.example"));
  Connection scraper("127.0.0.1:9090");
  const auto metrics = round_trip(scraper, request("GET /metrics", "localhost")).body;

  auto text = read_text(alert_rules());
  for (const auto& query : dashboard_queries()) text += query + '\n';
  const auto named = captures(text, R"((weir_\w+))"), offered = captures(metrics, R"(\n(weir_\w+))");
  EXPECT_GE(named.size(), 12U);
  for (const auto& name : named) EXPECT_TRUE(offered.contains(name)) << name << " is not in\n" << metrics;

  auto labels = captures(metrics, R"((\w+)=")");
  labels.insert({"job", "instance"});
  for (const char* pattern : {R"((\w+)!?=~?")", R"(by \((\w+))"}) {
    for (const auto& label : captures(text, pattern)) EXPECT_TRUE(labels.contains(label)) << label;
  }
  const auto values = metrics + read_text(source_path("config/record.schema.json"));
  for (const auto& value : captures(text, R"(\w!?=("[^"]+"))")) EXPECT_TRUE(contains(values, value)) << value;
}

TEST(Monitoring, PromtoolAcceptsEachQueryAndSeesEachRuleFire) {
  const auto promtool = peers_path() + "/usr/bin/promtool";
  if (!exists(promtool)) GTEST_SKIP() << "promtool is not in build/peers; ./dev test puts it there";
  std::string rules = "groups:\n- name: dashboard\n  rules:\n";
  int number = 0;
  for (const auto& query : dashboard_queries()) {
    rules += fmt::format("  - record: query{}\n    expr: |\n      {}\n", ++number,
                         std::regex_replace(query, std::regex(R"(\$__\w+)"), "5m"));
  }
  const TempDir folder;
  const auto checked =
      run({promtool, "check", "rules", "--lint-fatal", alert_rules(), folder.write("rules.yaml", rules)});
  EXPECT_EQ(checked.code, 0) << checked;

  const auto tests = source_path("tests/e2e/export/alerts_test.yaml");
  const auto tested = run({promtool, "test", "rules", tests});
  EXPECT_EQ(tested.code, 0) << tested;
  EXPECT_EQ(captures(read_text(alert_rules()), R"(- alert: (\w+))"),
            captures(read_text(tests), R"(alertname="(\w+))"));
}

}  // namespace
}  // namespace weir::lab
