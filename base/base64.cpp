#include "base/base64.hpp"

#include <array>
#include <cstdint>

namespace weir {
namespace {

constexpr std::string_view kUrlAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
constexpr std::string_view kAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

std::string encode(std::string_view bytes, std::string_view alphabet) {
  std::string text;
  std::uint32_t held = 0;
  int bits = 0;
  for (const unsigned char byte : bytes) {
    held = held << 8 | byte;
    for (bits += 8; bits >= 6; bits -= 6) text += alphabet[held >> (bits - 6) & 63];
  }
  if (bits > 0) text += alphabet[held << (6 - bits) & 63];
  return text;
}

// The value of each byte that is a digit, or else one of these.
constexpr std::int8_t kNoDigit = -1, kSkipped = -2;
using DigitValues = std::array<std::int8_t, 256>;

constexpr DigitValues values_of(std::string_view alphabet, std::string_view skipped) {
  DigitValues values{};
  values.fill(kNoDigit);
  for (std::int8_t value = 0; const unsigned char digit : alphabet) values[digit] = value++;
  for (const unsigned char c : skipped) values[c] = kSkipped;
  return values;
}

std::optional<std::string> decode(std::string_view text, const DigitValues& values) {
  std::string bytes(text.size() / 4 * 3 + 2, '\0');
  char* next = bytes.data();
  std::uint32_t held = 0;
  int bits = 0;
  for (const unsigned char c : text) {
    if (values[c] == kSkipped) continue;
    if (values[c] == kNoDigit) return std::nullopt;
    held = held << 6 | static_cast<std::uint8_t>(values[c]);
    bits += 6;
    if (bits >= 8) {
      bits -= 8;
      *next++ = static_cast<char>(held >> bits);
    }
  }
  if (bits == 6) return std::nullopt;
  bytes.resize(static_cast<std::size_t>(next - bytes.data()));
  return bytes;
}

}  // namespace

std::string base64_encode(std::string_view bytes) {
  auto text = encode(bytes, kAlphabet);
  return text.append((4 - text.size() % 4) % 4, '=');
}

std::optional<std::string> base64_decode(std::string_view text) {
  static constexpr auto kValues = values_of(kAlphabet, "\r\n \t");
  return decode(text.substr(0, text.find_last_not_of("=\r\n \t") + 1), kValues);
}

std::string base64url_encode(std::string_view bytes) {
  return encode(bytes, kUrlAlphabet);
}

std::optional<std::string> base64url_decode(std::string_view text) {
  static constexpr auto kValues = values_of(kUrlAlphabet, "");
  auto bytes = decode(text, kValues);
  if (bytes && base64url_encode(*bytes) != text) return std::nullopt;
  return bytes;
}

}  // namespace weir
