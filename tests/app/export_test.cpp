#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "app/export/delivery.hpp"
#include "app/gate/alert_choice.hpp"
#include "app/supervisor/alert_command.hpp"
#include "tests/lab/files.hpp"
#include "tests/lab/lab.hpp"

namespace weir::app {
namespace {

Result<std::optional<Collector>> collector_with(std::map<std::string, std::string> variables,
                                                const std::optional<std::string>& to = {}) {
  return Collector::find(
      to, [&](const std::string& name) { return variables[name.substr(name.find("OTLP_") + 5)]; });
}

TEST(Collector, IsFoundAsOpenTelemetrySpecifies) {
  EXPECT_FALSE(collector_with({}).value());
  const auto url = [](const Result<std::optional<Collector>>& found) {
    return found.value().value_or(Collector()).url();
  };
  EXPECT_EQ(url(collector_with({{"ENDPOINT", "http://a:4318"}})), "http://a:4318/v1/logs");
  EXPECT_EQ(url(collector_with({{"ENDPOINT", "http://a"}, {"LOGS_ENDPOINT", "https://b/x"}})), "https://b/x");
  EXPECT_EQ(url(collector_with({{"LOGS_ENDPOINT", "https://b"}})), "https://b/");
  EXPECT_EQ(url(collector_with({{"LOGS_ENDPOINT", "https://b"}}, "http://[::1]:1/v1/logs?key=k")),
            "http://[::1]:1/v1/logs");
  const auto found =
      collector_with({{"HEADERS", "a=1"}, {"LOGS_HEADERS", " b = x%2Cy , c=d=="}}, "http://a").value();
  EXPECT_EQ(found.value_or(Collector()).headers, (KeyValues{{"b", "x,y"}, {"c", "d=="}}));
}

TEST(Collector, RefusesWhatItCannotDoAndQuotesNoSecret) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"HEADERS", "secret"},    {"HEADERS", "a=secret%0D%0Ab: c"},
      {"PROTOCOL", "grpc"},     {"COMPRESSION", "zstd"},
      {"TIMEOUT", "10s"},       {"LOGS_ENDPOINT", "https://me:secret@a"},
      {"CLIENT_KEY", "key.pem"}};
  for (const auto& [name, value] : cases) {
    const auto found = collector_with({{"ENDPOINT", "http://a"}, {name, value}});
    ASSERT_FALSE(found) << name;
    EXPECT_TRUE(lab::contains(found.error().message, name)) << found.error().message;
    EXPECT_FALSE(lab::contains(found.error().message, "secret"));
  }
  EXPECT_EQ(PostAnswer::of_reply(401, "", "no such key: secret").text, "");
}

TEST(Delivery, PausesAsLongAsACollectorAsksWithinBounds) {
  EXPECT_LE(Delivery::pause_after(0, 0), Duration(250));
  EXPECT_GE(Delivery::pause_after(1000, 0), Duration(15'000));
  EXPECT_LE(Delivery::pause_after(1000, 0), Duration(30'000));
  EXPECT_EQ(Delivery::pause_after(0, 7), Duration(7000));
  EXPECT_EQ(Delivery::pause_after(0, ~0ULL), Duration(300'000));
}

TEST(AlertChoice, GivesTenDifferentDenialsASecondAndEveryAlert) {
  AlertChoice choice(true);
  const auto now = Clock::now();
  audit::Record record{.event = audit::Event::connect, .decision = policy::Decision::allow, .host = "a"};
  EXPECT_FALSE(choice.wants(record, now));
  record.decision = policy::Decision::deny;
  record.quiet = true;
  EXPECT_FALSE(choice.wants(record, now));
  record.quiet = false;
  for (record.port = 1; record.port <= 12; ++record.port) {
    EXPECT_EQ(choice.wants(record, now), record.port <= 10);
    EXPECT_FALSE(choice.wants(record, now));
  }
  EXPECT_TRUE(choice.wants({.event = audit::Event::limit}, now));
  EXPECT_TRUE(choice.wants(record, now + Duration(1000)));
}

TEST(AlertCommand, DenialsLeaveRoomForAlerts) {
  const lab::TempDir folder;
  const auto seen = folder.write("seen", "");
  {
    AlertCommand alerts(
        {"sh", "-c", fmt::format("cat >>{}; until [ -e {} ]; do sleep 0.02; done", seen, folder / "go")});
    alerts.post("first\n");
    ASSERT_TRUE(lab::eventually([&] { return folder.read("seen") == "first\n"; }));
    for (int i = 0; i < 70; ++i)
      alerts.post(R"({"v":1,"decision":"deny"})"
                  "\n");
    alerts.post(R"({"v":1,"decision":"deny","alert":true})"
                "\n");
    folder.write("go", "");
    EXPECT_TRUE(lab::eventually([&] { return lab::contains(folder.read("seen"), "alert"); }));
  }
  EXPECT_EQ(std::ranges::count(folder.read("seen"), '\n'), 18);
}

}  // namespace
}  // namespace weir::app
