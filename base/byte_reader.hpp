#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace weir {

// The bounded reader under every binary parser. Numbers are big-endian. A read past the end gives
// zero or nothing and clears ok(), so that a parser may check once, after a group of reads.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  bool empty() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  std::string_view bytes(std::size_t count) {
    if (count > rest_.size()) {
      ok_ = false;
      rest_ = {};
      return {};
    }
    const auto taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::uint8_t u8() { return static_cast<std::uint8_t>(number(1)); }
  std::uint16_t u16() { return static_cast<std::uint16_t>(number(2)); }
  std::uint32_t u24() { return number(3); }
  std::uint32_t u32() { return number(4); }

 private:
  std::uint32_t number(std::size_t size) {
    std::uint32_t value = 0;
    for (const unsigned char byte : bytes(size)) value = value << 8 | byte;
    return value;
  }

  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace weir
