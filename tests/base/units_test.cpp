#include "base/units.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace weir {
namespace {

using Rows = std::vector<std::pair<std::string_view, std::uint64_t>>;

TEST(Units, SizesReadAsPeopleTypeThem) {
  const Rows rows = {{"0", 0},
                     {"512", 512},
                     {"2G", 2ULL << 30},
                     {"2 GB", 2'000'000'000},
                     {"2GiB", 2ULL << 30},
                     {"512Mi", 512 << 20},
                     {" 1.5 kib ", 1536},
                     {".5k", 512},
                     {"1,024 bytes", 1024},
                     {"1_000kB", 1'000'000},
                     {"1\u00a0MiB", 1 << 20}};
  for (const auto& [text, bytes] : rows) EXPECT_EQ(parse_size(text).value(), bytes) << text;
  for (const auto* text : {"", "G", "-1", "1,5G", "0,500G", "1.5", "1.", "2 GX", "1G 1M", "1e9",
                           "99999999999T", "99999999999999999999999"}) {
    EXPECT_FALSE(parse_size(text)) << text;
  }
}

TEST(Units, DurationsReadAsPeopleTypeThem) {
  const Rows rows = {
      {"0", 0},       {"90s", 90'000},          {"1h30m", 5'400'000}, {"1 h 30 min", 5'400'000},
      {"250ms", 250}, {"1.5 Hours", 5'400'000}, {"0.5s", 500},        {"2d", 172'800'000}};
  for (const auto& [text, milliseconds] : rows)
    EXPECT_EQ(parse_duration(text).value(), Duration(milliseconds)) << text;
  for (const auto* text : {"", "30", "1h30", "s", "-1s", "1:30", "1 month", "999999w"})
    EXPECT_FALSE(parse_duration(text)) << text;
  EXPECT_EQ(parse_duration("30").error().message, "the duration \"30\" needs a unit: write 30s, 30m or 30h");
}

TEST(Units, CountsRefuseWhatIsAmbiguous) {
  for (const auto* text : {"10000", "10,000", "10_000", "10k", "010000"})
    EXPECT_EQ(parse_count(text).value(), 10'000);
  for (const auto* text : {"10.000", "10,00", "10 000", "ten"}) EXPECT_FALSE(parse_count(text)) << text;
}

TEST(Units, ARefusalNamesItsCause) {
  const std::pair<Error, std::string_view> refusals[] = {
      {parse_size("1,5G").error(), "a fraction takes a point"},
      {parse_size("100Mb").error(), "could mean bits"},
      {parse_size("2 GX").error(), "\"gx\" is no unit"},
      {parse_size("99999999999T").error(), "too large"},
      {parse_count("10.000").error(), "group thousands"},
      {parse_duration("1M").error(), "minutes or months"},
      {parse_duration("1h30").error(), "a unit is missing"},
  };
  for (const auto& [error, cause] : refusals)
    EXPECT_NE(error.message.find(cause), std::string::npos) << error.message;
  EXPECT_EQ(parse_size("2 gigabytes").value(), 2'000'000'000U);
  for (const auto* text : {"1h, 30m", "1H30M"}) EXPECT_EQ(parse_duration(text).value(), Duration(5'400'000));
}

TEST(Units, AreWrittenShort) {
  EXPECT_EQ(format_size(1023), "1023 B");
  EXPECT_EQ(format_size(1536), "1.5 KiB");
  EXPECT_EQ(format_size((1 << 20) - 1), "1 MiB");
  EXPECT_EQ(format_size(UINT64_MAX), "16 EiB");
  EXPECT_EQ(format_duration(Duration(5'400'250)), "1h30m250ms");
  EXPECT_EQ(format_duration(Duration(0)), "0s");
}

}  // namespace
}  // namespace weir
