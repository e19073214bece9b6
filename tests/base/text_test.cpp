#include "base/text.hpp"

#include <gtest/gtest.h>

#include "base/byte_reader.hpp"
#include "base/ip_address.hpp"

namespace weir {

TEST(Text, PrintableEscapesWhatATerminalWouldObey) {
  EXPECT_EQ(printable("caf\xc3\xa9 \x1b[2J\xff\xe2\x80\x8b"), "caf\xc3\xa9 \\x1b[2J\\xff\\u{200b}");
  EXPECT_EQ(printable("\xc0\xaf\xed\xa0\x80"), "\\xc0\\xaf\\xed\\xa0\\x80");
}

TEST(Text, ADecimalIsDigitsAlone) {
  EXPECT_EQ(parse_decimal("0443"), 443U);
  for (const auto* text : {"", "+1", "-1", "1 ", "0x1", "18446744073709551616"}) {
    EXPECT_FALSE(parse_decimal(text)) << text;
  }
}

TEST(ByteReader, AReadPastTheEndGivesNothingAndIsRemembered) {
  ByteReader reader("\x01\x02\x03");
  EXPECT_EQ(reader.u16(), 0x0102);
  EXPECT_TRUE(reader.ok());
  EXPECT_EQ(reader.u16(), 0);
  EXPECT_FALSE(reader.ok());
}

TEST(IpAddress, AMappedAddressIsItsIpv4Address) {
  EXPECT_EQ(IpAddress::parse("::ffff:10.0.0.1"), IpAddress::parse("10.0.0.1"));
  EXPECT_EQ(IpAddress::parse("::ffff:a00:1")->to_string(), "10.0.0.1");
  for (const auto* text : {"127.1", "010.0.0.1", "0x7f.0.0.1", "fe80::1%lo"}) {
    EXPECT_FALSE(IpAddress::parse(text)) << text;
  }
}

TEST(Endpoint, Ipv6NeedsBracketsBeforeAPort) {
  EXPECT_EQ(Endpoint::parse("[2001:db8::1]:53").value().to_string(), "[2001:db8::1]:53");
  EXPECT_EQ(Endpoint::parse("2001:db8::1:53", 5353).value().to_string(), "[2001:db8::1:53]:5353");
  for (const auto* text : {"2001:db8::1:53", "[10.0.0.1]:53", "10.0.0.1", "10.0.0.1:65536"}) {
    EXPECT_FALSE(Endpoint::parse(text)) << text;
  }
}

}  // namespace weir
