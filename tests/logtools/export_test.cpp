#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "logtools/export/feed.hpp"
#include "logtools/export/ocsf.hpp"
#include "logtools/export/otlp.hpp"
#include "tests/audit/fixture.hpp"
#include "tests/lab/process.hpp"

namespace weir::logtools {
namespace {

struct WrittenRecord {
  explicit WrittenRecord(std::string_view members)
      : line(audit::line_at(1, fmt::format(R"("seq":7,{})", members))) {
    entry.read(line, scanner).value();
  }
  lab::Json ocsf() const {
    return lab::Json::parse(to_ocsf(entry, {{"host.name", "m"}, {"k8s.pod.name", "p"}}));
  }
  std::string otlp() const {
    OtlpRequest request;
    request.add(entry, {});
    return request.take();
  }

  std::string line;
  JsonScanner scanner;
  Entry entry;
};

TEST(Ocsf, MapsADeniedRequestAndKeepsTheRest) {
  const auto event =
      WrittenRecord(
          R"("event":"request","id":3,"client":"build","token_id":"t1","source":"[fd00::1]:5000",)"
          R"("decision":"deny","reason":"path","rule":"a","host":"a.example","port":443,"method":"PUT",)"
          R"("path":"/x?y=1","status":403,"claims":{"repository":"acme/app"})")
          .ocsf();
  EXPECT_TRUE(event.matches({{"class_uid", "4002"},
                             {"category_uid", "4"},
                             {"type_uid", "400207"},
                             {"time", "1773446401000"},
                             {"action_id", "2"},
                             {"disposition_id", "2"},
                             {"status_code", "path"}}))
      << event;
  EXPECT_TRUE(event["src_endpoint"].matches({{"ip", "fd00::1"}, {"port", "5000"}}));
  EXPECT_TRUE(event["dst_endpoint"].matches({{"hostname", "a.example"}, {"port", "443"}}));
  EXPECT_TRUE(event["http_request"]["url"].matches({{"path", "/x"}, {"query_string", "y=1"}}));
  EXPECT_TRUE(event["actor"]["user"].matches({{"name", "build"}, {"credential_uid", "t1"}}));
  EXPECT_TRUE(event["metadata"].matches({{"uid", "r:7"}, {"correlation_uid", "r/3"}}));
  EXPECT_EQ(event["metadata"]["tags"], R"([{"name":"k8s.pod.name","value":"p"}])");
  EXPECT_EQ(event["device"]["hostname"], "m");
  EXPECT_EQ(event["unmapped"]["claims"]["repository"], "acme/app");
}

TEST(Ocsf, GivesEachKindOfRecordItsClass) {
  const std::vector<std::pair<const char*, lab::Fields>> cases = {
      {R"("event":"connect","host":"a","decision":"would-deny")",
       {{"type_uid", "400101"}, {"action_id", "1"}, {"disposition_id", "15"}}},
      {R"("event":"connect","host":"a","decision":"deny","alert":true)",
       {{"type_uid", "400105"}, {"is_alert", "true"}, {"severity_id", "4"}}},
      {R"("event":"end","host":"a","bytes_up":1,"bytes_down":2)",
       {{"type_uid", "400102"}, {"traffic", R"({"bytes_out":1,"bytes_in":2})"}}},
      {R"("event":"end","host":"a","error":"reset")", {{"type_uid", "400104"}, {"status_detail", "reset"}}},
      {R"("event":"end","host":"a","status":200)",
       {{"type_uid", "400299"}, {"http_response", R"({"code":200})"}}},
      {R"("event":"end","host":"a","via":"dns")", {{"type_uid", "400302"}}},
      {R"("event":"file","path":"/a","change":"deleted")", {{"type_uid", "100104"}}},
      {R"("event":"canary","path":"/a","alert":true)", {{"type_uid", "200401"}}},
      {R"("event":"reload","happened":"2026-03-14T00:00:00.000000Z")",
       {{"type_uid", "99"}, {"time", "1773446400000"}}},
      {R"("event":"of-a-later-version")", {{"class_uid", "0"}}}};
  for (const auto& [members, expected] : cases) {
    const auto event = WrittenRecord(members).ocsf();
    EXPECT_TRUE(event.matches(expected)) << event;
  }
}

TEST(ExportFormats, MaskTheCommandLinesOfOldLogs) {
  const WrittenRecord record(R"("event":"exec","pid":2,"argv":["tool","--password","hunter2"])");
  for (const auto& text : {record.ocsf().text(), record.otlp()})
    EXPECT_TRUE(lab::contains(text, "--password") && !lab::contains(text, "hunter2")) << text;
}

TEST(Otlp, KeepsTypesAndFlattensWhatIsTooDeep) {
  const auto text =
      WrittenRecord(R"("event":"request","decision":"deny","host":"a","port":80,"path":"/x?y","quiet":true,)"
                    R"("claims":{"sub":"s"},"deep":[[[[[[[1]]]]]]])")
          .otlp();
  for (const char* part :
       {R"("timeUnixNano":"1773446401000000000")", R"("observedTimeUnixNano":"1773446401000000000")",
        R"("server.port","value":{"intValue":"80"})", R"("url.path","value":{"stringValue":"/x"})",
        R"("weir.quiet","value":{"boolValue":true})",
        R"("weir.claims","value":{"kvlistValue":{"values":[{"key":"sub","value":{"stringValue":"s"}}]}})",
        R"({"stringValue":"[1]"})", R"("log.record.uid","value":{"stringValue":"r:7"})"})
    EXPECT_TRUE(lab::contains(text, part)) << part << " is not in " << text;
}

TEST(ExportCheckpoint, ForgetsOnlyOldRunsWhoseLogIsGone) {
  const lab::TempDir folder;
  std::string text = fmt::format(R"({{"run":"0","seq":1,"exported_from":"{}"}})"
                                 "\n",
                                 folder.write("log", ""));
  for (int run = 1000; run <= 2000; ++run)
    text += fmt::format(R"({{"run":"{}","seq":1,"exported_from":"/gone"}})"
                        "\n",
                        run);
  auto checkpoint = ExportCheckpoint::parse(text).value();
  checkpoint.forget_old_runs();
  EXPECT_TRUE(checkpoint.has({.run = "0", .seq = 1}));
  EXPECT_FALSE(checkpoint.has({.run = "1000", .seq = 1}));
  EXPECT_TRUE(checkpoint.has({.run = "1001", .seq = 1}));
}

class ExportFeed : public testing::Test {
 protected:
  // Feeds until `on_idle` says no.
  void feed(std::function<bool()> on_idle = {}, const std::function<void()>& on_record = [] {}) {
    const bool follow = on_idle != nullptr;
    feed_records(
        {.names = {folder_.path()},
         .follow = follow,
         .search_interval = Duration::zero(),
         .visit =
             [&](const Entry& entry, const Resource&) {
               seen_.push_back(entry.seq);
               on_record();
             },
         .on_loss = [&](const Entry& gap, const Resource&) { lost_ += std::stoull(gap.member("lost")); },
         .on_idle = std::move(on_idle)},
        checkpoint_)
        .value();
  }

  lab::TempDir folder_;
  audit::LogOptions options_{.path = folder_ / "audit.jsonl", .rotate_bytes = 2048, .keep = 3};
  ExportCheckpoint checkpoint_;
  std::vector<std::uint64_t> seen_;
  std::uint64_t lost_ = 0;
};

TEST_F(ExportFeed, LosesOnlyWhatIsGoneWhenRotationOvertakesIt) {
  const auto log = audit::open_log(options_);
  ASSERT_TRUE(log->write({.event = audit::Event::start}));
  feed([] { return false; },
       [&] {
         for (int i = 0; seen_.size() == 1 && i < 100; ++i)
           ASSERT_TRUE(log->write(audit::allowed("a.example")));
       });
  const auto oldest = audit::records_in(options_.path + ".3").front()["seq"].number();
  const auto last = audit::records_in(options_.path).back()["seq"].number();
  EXPECT_EQ(std::ranges::count(seen_, oldest), 1);
  EXPECT_GT(lost_, 0U);
  EXPECT_EQ(seen_.size() + lost_, last);
}

TEST_F(ExportFeed, LosesNothingToAFileThatIsCompressedMeanwhile) {
  options_.keep = 50;
  const auto log = audit::open_log(options_);
  ASSERT_TRUE(log->write({.event = audit::Event::start}));
  feed([] { return false; },
       [&] {
         if (seen_.size() > 1) return;
         for (int i = 0; i < 40; ++i) ASSERT_TRUE(log->write(audit::allowed("a.example")));
         lab::output_of(lab::shell("gzip audit.jsonl.*"), {.cwd = folder_.path()});
       });
  EXPECT_EQ(lost_, 0U);
  EXPECT_EQ(seen_.size(), audit::records_in(options_.path).back()["seq"].number());
}

TEST_F(ExportFeed, FindsNewLogsInAFolderAndNewRunsInAnOldLog) {
  audit::write_run({.path = folder_ / "a.jsonl"}, 1);
  int idle = 0;
  feed([&] {
    if (++idle == 1) audit::write_run({.path = folder_ / "b.jsonl"}, 0);
    if (idle == 2) audit::write_run({.path = folder_ / "a.jsonl"}, 0);
    return seen_.size() < 7 && idle < 20;
  });
  EXPECT_EQ(seen_, (std::vector<std::uint64_t>{1, 2, 3, 1, 2, 4, 5}));
  EXPECT_EQ(lost_, 0U);
}

TEST_F(ExportFeed, EndsWithALogThatHasOnlyJustAppeared) {
  feed([&] {
    audit::write_run(options_, 1);
    return false;
  });
  EXPECT_EQ(seen_.size(), 3U);
}

TEST_F(ExportFeed, CountsWholeRunsThatWereRotatedAway) {
  audit::write_run(options_, 1);
  feed();
  checkpoint_ = ExportCheckpoint::parse(checkpoint_.to_text()).value();
  for (int run = 0; run < 20; ++run) audit::write_run(options_, 1);
  feed();
  EXPECT_GT(lost_, 3U);
  EXPECT_EQ(seen_.size() + lost_, audit::records_in(options_.path).back()["seq"].number());
}

}  // namespace
}  // namespace weir::logtools
