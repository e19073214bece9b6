#include <gtest/gtest.h>

#include <set>

#include "tests/audit/fixture.hpp"
#include "tests/audit/strict_schema.hpp"

namespace weir::audit {
namespace {

Json schema_of(std::string_view member) {
  return Json::parse(lab::read_text(lab::source_path("config/record.schema.json")))["properties"][member];
}

std::set<std::string> codes_of(std::string_view member) {
  std::set<std::string> codes;
  const auto schema = schema_of(member);
  for (const auto& code : schema["enum"].items()) codes.insert(code.text());
  return codes;
}

std::set<std::string> as_set(std::span<const std::string_view> names) {
  return {names.begin(), names.end()};
}

// Without designators, so that a new member moves the last value and this no longer compiles.
Record with_every_member(std::string_view extra) {
  static const ContentFields kContent{
      "git", {"git fetch"}, {{"refs/x", "0", "1"}}, "operation", "tool", "model", 1, 2};
  static const PackageFields kPackage{"npm", "package", "1.0.0", "digest"};
  const auto source = Endpoint::parse("10.0.0.1:1").value();
  return {Event::request,
          1,
          2,
          "client",
          "token",
          R"({"sub":"job"})",
          source,
          3,
          "program",
          Via::http,
          policy::Decision::deny,
          policy::Reason::metadata,
          "rule",
          "host",
          80,
          source.address,
          "name",
          "A",
          "GET",
          "/",
          4,
          "location",
          &kContent,
          "delete",
          &kPackage,
          403,
          5,
          6,
          7,
          "error",
          "credential",
          "limit",
          "detail",
          "hint",
          8,
          true,
          true,
          extra};
}

TEST(RecordSchema, HasTheCodesThatTheProgramHas) {
  EXPECT_EQ(codes_of("event"), as_set(kEventNames));
  EXPECT_EQ(codes_of("via"), as_set(kViaNames));
  EXPECT_EQ(codes_of("reason"), as_set(policy::reason_codes()));
  for (const auto& code : codes_of("decision")) EXPECT_TRUE(policy::parse_decision(code));
}

TEST(RecordSchema, DescribesEveryMemberThatTheLogWrites) {
  const TempDir folder;
  lab::output_of({"openssl", "genpkey", "-algorithm", "ed25519", "-out", folder / "key"});
  const auto path = folder.write("logs/log", R"({"v":1,"se)");
  const auto log = open_log({.path = path, .signing_key = folder / "key"});
  log->write({.event = Event::start});
  log->write(with_every_member(std::string(kMaxExtraBytes + 1, 'x')));
  auto lines = lab::read_text(path);
  lab::output_of({"rm", "-r", folder / "logs"});
  folder.write("logs", "a file in the way");
  for (int i = 0; i < 2; ++i) log->write(denied("a.example"));
  lab::output_of({"rm", folder / "logs"});
  log->write({.event = Event::exit});
  lines += lab::read_text(path);

  for (const char* member :
       {"torn_line", "omitted_bytes", "previous_chain", "happened", "since", "signature", "lost"}) {
    EXPECT_TRUE(contains(lines, member)) << member;
  }
  const auto valid = lab::validate_records(lines);
  EXPECT_EQ(valid.code, 0) << valid;
  EXPECT_NE(lab::validate_records(lines.insert(1, R"("unlisted":1,)")).code, 0);
}

}  // namespace
}  // namespace weir::audit
