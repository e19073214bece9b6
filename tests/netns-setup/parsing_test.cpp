#include <gtest/gtest.h>

#include "netns-setup/refused_packets.hpp"

namespace weir::netns {
namespace {

using namespace std::string_literals;

std::string wire(std::string_view address) {
  return std::string(IpAddress::parse(address).value().wire());
}

TEST(RefusedPacket, IsReadFromEitherFamilyAndAShortOneInventsNothing) {
  const auto ports = "\x30\x39\x01\xbb"s;
  const auto with_options =
      "\x46\0\0\0\0\0\0\0\x40\x11\0\0"s + wire("192.0.0.8") + wire("203.0.113.1") + "\1\1\1\1" + ports;
  const auto v6 = "\x60\0\0\0\0\0\x11\x40"s + wire("fd00::1") + wire("2001:db8::1") + ports;
  for (const auto& [bytes, destination] :
       {std::pair(with_options, "203.0.113.1:443"), std::pair(v6, "[2001:db8::1]:443")}) {
    EXPECT_EQ(parse_packet(bytes).value().destination.to_string(), destination);
    EXPECT_EQ(parse_packet(bytes).value().source.port, 12345);
    for (std::size_t size = 0; size < bytes.size(); ++size) {
      EXPECT_EQ(parse_packet(bytes.substr(0, size)).value_or(RefusedPacket()).destination.port, 0) << size;
    }
  }
}

TEST(NetlinkAttributes, AreFoundBehindPaddingAndNeverPastTheEnd) {
  const auto attributes = Attributes().text(1, "odd!").bytes(2, "four");
  const auto bytes = attributes.encoded();
  EXPECT_EQ(find_attribute(bytes, 2), "four");
  EXPECT_EQ(find_attribute(bytes, 3), std::nullopt);
  for (std::size_t size = 0; size < bytes.size(); ++size)
    EXPECT_EQ(find_attribute(bytes.substr(0, size), 2), std::nullopt);
}

}  // namespace
}  // namespace weir::netns
