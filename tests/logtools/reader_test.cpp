#include "logtools/reader/reader.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <cstdlib>
#include <ctime>

#include "audit/json.hpp"
#include "audit/time.hpp"
#include "base/file.hpp"
#include "logtools/query/filter.hpp"
#include "logtools/reader/dates.hpp"
#include "logtools/reader/record_stream.hpp"
#include "tests/audit/fixture.hpp"
#include "tests/lab/process.hpp"

namespace weir::logtools {

using namespace audit;
namespace {

std::string lookup_at(int second, std::string_view host) {
  return line_at(second, fmt::format(R"("event":"dns","host":"{}")", host));
}

std::string docker_line(std::string_view text, std::string_view stream = "stdout") {
  return JsonMembers().text("log", text).text("stream", stream).to_object();
}

struct Reader : testing::Test {
  Reader() { ::setenv("XDG_STATE_HOME", (folder / "state").c_str(), 1); }

  // The hosts of the records, run together.
  std::string read(const std::vector<std::string>& names) {
    damage.clear();
    std::string hosts;
    read_records(find_sources(names).value(), [&](const Entry& entry) { hosts += entry.host; },
                 {.on_damage = [&](const std::string& message) { damage.push_back(message); },
                  .on_problem = [](const std::string&) {}})
        .value();
    return hosts;
  }

  TempDir folder;
  Lines damage;
};

TEST_F(Reader, MergesFilesByTimeAndReadsNoneTwice) {
  const auto one = folder.write("one.jsonl", joined({lookup_at(2, "b"), lookup_at(5, "e")}));
  folder.write("one.jsonl.1", joined({lookup_at(1, "a")}));
  folder.write("pod/0.txt", joined({lookup_at(3, "c"), lookup_at(4, "d"), lookup_at(6, "f")}));
  folder.write("README", "not a log\n");
  lab::output_of({"gzip", folder / "one.jsonl.1"});
  EXPECT_EQ(read({one, folder.path()}), "abcdef");
  EXPECT_EQ(damage, Lines{});
}

TEST_F(Reader, ReadsLogsAsRuntimesAndEditorsLeaveThem) {
  const auto a = lookup_at(1, "a");
  const auto b = lookup_at(2, "b");
  const std::string cri = "2026-03-14T00:00:01.123456789Z ";
  for (const auto& text : Lines{
           "\xef\xbb\xbf" + a + "\r\n\r\n" + b,
           joined({cri + "stderr F anything", cri + "stdout P " + a.substr(0, 30), cri + "stderr F x",
                   cri + "stdout F " + a.substr(30), cri + "stdout F " + b}),
           joined({docker_line(a.substr(0, 9)), docker_line("x\n", "stderr"), docker_line(a.substr(9) + "\n"),
                   docker_line(b + "\r\n")}),
           joined({"gate-1  | weir: listening {here}", "gate-1  |       and more", "gate-1  | " + a,
                   "\x1b[36mgate-2  |\x1b[0m " + b}),
           joined({"Mar 14 00:00:01 box weir[7]: " + a, "Mar 14 00:00:02 box weir: " + b}),
           joined(
               {R"({"event": "dns", "host": "a", "time": "2026-03-14T00:00:01Z", "port": "odd", "new": [1]})",
                b}),
       }) {
    EXPECT_EQ(read({folder.write("log", text)}), "ab") << text;
    EXPECT_EQ(damage, Lines{}) << text;
  }
}

TEST_F(Reader, NamesEachDamagedLineAndReadsTheRest) {
  const auto a = lookup_at(1, "a");
  const auto path =
      folder.write("log", joined({a, a.substr(0, 40), "junk", lookup_at(2, "\xff"), R"({"v":1})",
                                  std::string(3 * kMaxLineBytes, '{'), lookup_at(3, "b")}) +
                              a.substr(0, 20));
  EXPECT_EQ(read({path}), "ab");
  Lines expected;
  for (const auto& [line, why] : {std::pair{2, "it is not a whole JSON object in UTF-8"},
                                  {3, "it is not a record"},
                                  {4, "it is not a whole JSON object in UTF-8"},
                                  {5, R"(it has no "time" or no "event")"},
                                  {6, "it is longer than any record"},
                                  {8, "it is half written"}}) {
    expected.push_back(fmt::format("{}:{}: skipped, as {}", path, line, why));
  }
  EXPECT_EQ(damage, expected);
}

TEST_F(Reader, RefusesWhatIsNoLogWithoutAFloodOfWarnings) {
  EXPECT_THROW(read({folder.write("text", joined(Lines(500, "words")))}), Failure);
  EXPECT_EQ(damage.size(), kMaxDamageReports + 1);
  EXPECT_THROW(read({folder.write("wide", std::string("\xff\xfe{\0", 4))}), Failure);
  EXPECT_TRUE(contains(damage.at(0), "iconv"));
  EXPECT_TRUE(contains(find_sources({folder / "missing"}).error().message, "No such file"));
  EXPECT_TRUE(contains(find_sources({folder.make_folder("empty")}).error().message, "no log in"));
}

TEST_F(Reader, ReadsWhatThereIsOfAGzipFileThatWasCut) {
  Lines lines;
  for (int i = 0; i < 3000; ++i) lines.push_back(lookup_at(i, "a"));
  const auto packed = lab::output_of({"gzip"}, {.input = joined(lines)});
  EXPECT_EQ(read({folder.write("twice", packed + packed)}).size(), 6000U);
  EXPECT_GT(read({folder.write("cut", packed.substr(0, packed.size() / 2))}).size(), 1000U);
  EXPECT_TRUE(contains(damage.back(), "cut short"));
}

TEST_F(Reader, ReadsAPipeHoweverItsBytesAreSplit) {
  const auto plain = joined({lookup_at(1, "a"), "x " + lookup_at(2, "b")});
  ASSERT_EQ(::mkfifo((folder / "pipe").c_str(), 0600), 0);
  for (const auto& bytes : {plain, lab::output_of({"gzip"}, {.input = plain})}) {
    for (std::size_t split = 0; split <= bytes.size(); ++split) {
      Fd writer(::open((folder / "pipe").c_str(), O_RDWR | O_CLOEXEC));
      RecordStream stream({folder / "pipe"}, ReadMode::once);
      stream.open().value();
      std::string hosts;
      for (const auto& piece : {bytes.substr(0, split), bytes.substr(split)}) {
        write_all(writer.get(), piece).value();
        while (stream.next() == Progress::ready) hosts += stream.item().entry.host;
      }
      writer.reset();
      ASSERT_EQ(stream.next(), Progress::finished);
      ASSERT_EQ(hosts, "ab") << split;
    }
  }
}

TEST_F(Reader, FollowsThroughSeveralRotationsBetweenTwoLooks) {
  const auto log = open_log({.path = folder / "log", .rotate_bytes = 500});
  log->write({.event = Event::start});
  RecordStream stream({folder / "log"}, ReadMode::follow);
  stream.open().value();
  std::uint64_t seq = 0;
  for (int round = 0; round < 3; ++round) {
    for (int i = 0; i < 5; ++i) log->write(allowed("a"));
    while (stream.next() == Progress::ready) EXPECT_EQ(stream.item().entry.seq, ++seq);
    EXPECT_EQ(records_in(folder / "log").back()["seq"], std::to_string(seq));
  }
}

TEST_F(Reader, FollowsThroughEveryFileThatIsLeftWhenItsOwnIsRemovedOrCompressed) {
  const auto log = open_log({.path = folder / "log", .rotate_bytes = 500, .keep = 50});
  log->write({.event = Event::start});
  RecordStream stream({folder / "log"}, ReadMode::follow);
  stream.open().value();
  std::uint64_t seq = 0;
  for (const char* tidy : {"rm $(ls -v log.* | tail -1)", "gzip log.*[0-9]", "gzip log.*[2-9]"}) {
    for (int i = 0; i < 5; ++i) log->write(allowed("a"));
    ASSERT_TRUE(lab::exists(folder / "log.3"));
    lab::output_of(lab::shell(tidy), {.cwd = folder.path()});
    while (stream.next() == Progress::ready) EXPECT_EQ(stream.item().entry.seq, ++seq) << tidy;
    EXPECT_EQ(records_in(folder / "log").back()["seq"], std::to_string(seq)) << tidy;
  }
}

TEST_F(Reader, FindsRunsByNameAndKeepsThoseOfOneFileApart) {
  EXPECT_TRUE(contains(find_sources({}).error().message, "no run"));
  std::vector<audit::Run> runs;
  for (const char* host : {"a", "b"}) {
    const auto& run = runs.emplace_back(create_run().value());
    open_log({folder / "shared", run.id})->write(allowed(host));
    link_log(run, folder / "shared").value();
  }
  const auto& own = runs.emplace_back(create_run().value());
  open_log({own.log_path(), own.id})->write(allowed("c"));
  lab::write_text(own.folder + "/staged/forged.jsonl", lookup_at(1, "x"));

  EXPECT_EQ(read({}), "c");
  EXPECT_EQ(read({runs[0].id}), "a");
  EXPECT_EQ(read({"last", runs[1].id.substr(16)}), "bc");
  EXPECT_EQ(read({state_folder().value()}), "abc");
  EXPECT_TRUE(contains(find_sources({"20"}).error().message, "fits 3 runs"));
}

// The lab's reader is simdjson.
TEST(JsonScanner, AgreesWithAnotherParserOnDamagedText) {
  const std::string whole = R"({"a": "plain text of some length","b\n":"é\u00e9\u20ac\ud83d\ude00\"\\\/\t",)"
                            R"("c":[0,-1.5e+3,{"d":null},[]],"e":true,"f":{}})";
  constexpr std::string_view kBytes = "\"\\{}[],: \t\x01\x7f\x80\xc3\xff-+.0189deEu";
  JsonScanner scanner;
  const auto check = [&](const std::string& text) {
    std::optional<Json> expected;
    try {
      expected = Json::parse(text);
    } catch (const Failure&) {
      expected.reset();
    }
    ASSERT_EQ(scanner.scan(text), expected.has_value()) << text;
    for (std::size_t i = 0; expected && i < expected->keys().size(); ++i) {
      const auto& member = scanner.members()[i];
      EXPECT_EQ(member.name, expected->keys()[i]);
      EXPECT_TRUE(!member.is_string || member.value == expected->items()[i].text()) << text;
    }
  };
  ASSERT_TRUE(scanner.scan(whole));
  for (std::size_t at = 0; at <= whole.size(); ++at) {
    check(whole.substr(0, at));
    for (const char byte : kBytes) check(std::string(whole).replace(at, 1, 1, byte));
  }
  EXPECT_TRUE(scanner.scan(std::string(kMaxJsonDepth, '[') + std::string(kMaxJsonDepth, ']')));
  EXPECT_FALSE(scanner.scan(std::string(100'000, '[') + std::string(100'000, ']')));
}

TEST(Dates, ReadAsPeopleTypeThem) {
  ::setenv("TZ", "EST5", 1);
  ::tzset();
  const auto now = *Timestamp::parse("2026-03-14T15:00:00.000000Z");
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"2h", "2026-03-14T13:00:00"},
      {"90 minutes ago", "2026-03-14T13:30:00"},
      {"-1d", "2026-03-13T15:00:00"},
      {"now", "2026-03-14T15:00:00"},
      {"Today", "2026-03-14T05:00:00"},
      {"yesterday 14:30", "2026-03-13T19:30:00"},
      {"09:15", "2026-03-14T14:15:00"},
      {"9am", "2026-03-14T14:00:00"},
      {"2026-03-01", "2026-03-01T05:00:00"},
      {"2026/3/1 9:15:02", "2026-03-01T14:15:02"},
      {"2026-03-01T09:15:02.25Z", "2026-03-01T09:15:02.250000"},
      {"2026-03-01 09:15 +01:00", "2026-03-01T08:15:00"},
      {"1 March 2026 9:15pm UTC", "2026-03-01T21:15:00"},
      {"Mar 1, 2026", "2026-03-01T05:00:00"},
      {"Sun, 01 Mar 2026 09:15:02 GMT", "2026-03-01T09:15:02"},
      {"01.03.2026", "2026-03-01T05:00:00"},
      {"Mar 1 10:30", "2026-03-01T15:30:00"},
      {"25 dec", "2025-12-25T05:00:00"},
      {"@1773479702", "2026-03-14T09:15:02"},
      {"30000d", "1970-01-01T00:00:00"},
  };
  for (const auto& [text, expected] : cases) {
    const auto period = parse_period(text, now);
    ASSERT_TRUE(period) << period.error().message;
    EXPECT_TRUE(Timestamp(period->first).text().starts_with(expected))
        << text << ": " << Timestamp(period->first).text();
  }
  EXPECT_EQ(Timestamp(parse_period("2026-03-01", now)->last).text(), "2026-03-02T04:59:59.999999Z");
  for (const char* text :
       {"", "soon", "2026-02-30", "25:00", "2026-03-01 noon", "9999-01-01", "@99999999999999", "12"}) {
    EXPECT_FALSE(parse_period(text, now)) << text;
  }
  EXPECT_TRUE(contains(parse_period("03/04/2026", now).error().message, "day or the month first"));
  ::unsetenv("TZ");
  ::tzset();
}

TEST_F(Reader, FiltersSelectByEachField) {
  const auto path = folder.write(
      "log",
      joined({
          line_at(1, R"("event":"dns","decision":"allow","host":"api.a.example","program":"/usr/bin/curl")"),
          line_at(
              2,
              R"("event":"connect","decision":"allow","host":"a.example","port":22,"address":"10.1.2.3","client":"ci")"),
          line_at(
              3,
              R"("event":"request","decision":"deny","reason":"path","host":"a.example","port":443,"method":"PUT","path":"/x/y")"),
          line_at(
              4,
              R"("event":"connect","decision":"deny","reason":"metadata","host":"169.254.77.77","alert":true,"source":"[::1]:9")"),
          line_at(
              5,
              R"("event":"connect","decision":"would-deny","reason":"not-allowed","host":"nota.example","port":443)"),
          line_at(6, R"("event":"exit")"),
      }));
  const std::vector<std::pair<FilterFlags, const char*>> cases = {
      {{}, "123456"},
      {{.since = "2026-03-14T00:00:02Z", .until = "2026-03-14T00:00:04Z"}, "234"},
      {{.hosts = {"A.Example."}}, "23"},
      {{.hosts = {"*.a.example"}}, "1"},
      {{.hosts = {".a.example:443"}}, "13"},
      {{.hosts = {"PUT a.example/x"}}, "3"},
      {{.hosts = {"10.1.0.0/16", "169.254.77.77"}}, "24"},
      {{.clients = {"ci", "::1"}}, "24"},
      {{.programs = {"curl"}}, "1"},
      {{.events = {"dns,exit"}}, "16"},
      {{.reasons = {"NOT_ALLOWED"}}, "5"},
      {{.decisions = {"deny"}}, "34"},
      {{.denied = true}, "345"},
      {{.events = {"connect"}, .denied = true, .alerts = true}, "4"},
  };
  for (const auto& [flags, expected] : cases) {
    const auto filter = Filter::parse(flags, WallClock::now()).value();
    std::string passed;
    read_records(find_sources({path}).value(), [&](const Entry& entry) {
      if (filter.passes(entry)) passed += std::to_string(entry.line);
    }).value();
    EXPECT_EQ(passed, expected) << filter.description();
  }
  EXPECT_TRUE(
      contains(Filter::parse({.reasons = {"metadta"}}, {}).error().message, R"(did you mean "metadata")"));
  EXPECT_TRUE(
      contains(Filter::parse({.since = "1h", .until = "2h"}, WallClock::now()).error().message, "swap"));
  EXPECT_FALSE(Filter::parse({.hosts = {"a..b"}}, {}));
}

}  // namespace
}  // namespace weir::logtools
