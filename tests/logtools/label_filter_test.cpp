#include "logtools/query/label_filter.hpp"

#include <gtest/gtest.h>

#include <string>

#include "logtools/query/filter.hpp"
#include "logtools/reader/json_scanner.hpp"
#include "tests/audit/fixture.hpp"

namespace weir::logtools {

using namespace audit;
namespace {

TEST(LabelFilter, FindsARunWhoseStartWasRotatedAway) {
  const TempDir folder;
  const auto log = open_log({.path = folder / "log",
                             .rotate_bytes = 4096,
                             .keep = 1,
                             .attribution = R"("labels":{"team":"web"},"machine":"m")"});
  log->write({.event = Event::start});
  for (int number = 0; number < 100; ++number) {
    auto record = allowed("a.example");
    record.token_id = number % 2 == 0 ? "even" : "odd";
    log->write(record);
  }
  log->write({.event = Event::exit});
  const auto count = [&](const FilterFlags& flags) {
    const auto filter = Filter::parse(flags, {}).value();
    int passed = 0;
    read_records(find_sources({folder.path()}).value(), [&](const Entry& entry) {
      passed += filter.passes(entry) ? 1 : 0;
    }).value();
    return passed;
  };
  ASSERT_EQ(count({.events = {"start"}}), 0);
  EXPECT_EQ(count({.labels = {"team=web", "machine=m"}}), count({}));
  EXPECT_EQ(count({.labels = {"team=db"}}), 0);
  const auto odd = count({.labels = {"team=web"}, .tokens = {"odd"}});
  EXPECT_GT(odd, 5);
  EXPECT_EQ(odd + count({.tokens = {"even"}}), count({.events = {"connect"}}));
}

TEST(LabelFilter, KnowsSoManyOpenRunsAndCountsTheRecordsOfOthers) {
  auto filter = LabelFilter::parse({"machine=m"}).value();
  JsonScanner scanner;
  Entry entry;
  const auto line = line_at(0, R"("event":"start","machine":"m")");
  entry.read(line, scanner).value();
  const auto passes = [&](const std::string& run, Event event) {
    entry.run = run;
    entry.kind = event;
    return filter.passes(entry);
  };
  for (int run = 0; run < 100'000; ++run) ASSERT_TRUE(passes(std::to_string(run), Event::start));
  EXPECT_FALSE(passes("more", Event::start));
  EXPECT_TRUE(passes("0", Event::exit));
  EXPECT_FALSE(passes(std::string(65, 'x'), Event::start));
  EXPECT_TRUE(passes(std::string(64, 'x'), Event::start));
  EXPECT_EQ(filter.unknown(), 2U);
}

}  // namespace
}  // namespace weir::logtools
