#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/byte_reader.hpp"

// What queries and responses have in common (RFC 1035 section 4.1).
namespace weir::dns {

constexpr std::size_t kHeaderBytes = 12;
constexpr std::size_t kMaxNameBytes = 255;
constexpr std::size_t kMaxMessageBytes = 65535;
// Fits any path without fragments.
constexpr std::size_t kMaxUdpBytes = 1232;

constexpr std::uint16_t kClassInternet = 1;

enum class Rcode : std::uint8_t {
  no_error = 0,
  format_error = 1,
  server_failure = 2,
  no_name = 3,
  not_implemented = 4,
  refused = 5,
  bad_version = 16,
};

struct Header {
  static constexpr std::uint16_t kResponse = 0x8000;
  static constexpr std::uint16_t kOpcode = 0x7800;
  static constexpr std::uint16_t kTruncated = 0x0200;
  static constexpr std::uint16_t kRecursionDesired = 0x0100;
  static constexpr std::uint16_t kRecursionAvailable = 0x0080;
  static constexpr std::uint16_t kCheckingDisabled = 0x0010;
  static constexpr std::uint16_t kRcode = 0x000f;

  std::uint16_t id = 0, flags = 0, questions = 0, answers = 0, authorities = 0, additionals = 0;

  static Header read(ByteReader& reader) {
    return {reader.u16(), reader.u16(), reader.u16(), reader.u16(), reader.u16(), reader.u16()};
  }
};

// Appends the name's labels to `wire`, following compression pointers into `message`, which holds
// the reader's bytes. With an empty `message`, a pointer is an error.
bool read_name(ByteReader& reader, std::string_view message, std::string& wire);

// In lower case, with dots between labels; the root is ".". A dot within a label and any unusual
// byte become \DDD, so that no such name can pass for a host name.
std::string name_to_text(std::string_view wire);

struct ResourceRecord {
  std::string owner;  // as from read_name
  std::uint16_t type = 0;
  std::uint16_t record_class = 0;
  std::uint32_t ttl = 0;
  std::string_view data;

  static std::optional<ResourceRecord> read(ByteReader& reader, std::string_view message);
};

inline void append_u16(std::string& out, std::size_t value) {
  out += static_cast<char>(value >> 8 & 0xff);
  out += static_cast<char>(value & 0xff);
}

}  // namespace weir::dns
