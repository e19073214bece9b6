#include "proxy/codec/base64.hpp"

#include <openssl/evp.h>

namespace weir::proxy {

std::string base64_encode(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size()));
  text.pop_back();
  return text;
}

std::optional<std::string> base64_decode(std::string_view text) {
  std::string digits(text);
  std::erase_if(digits, [](char c) { return c == '\r' || c == '\n' || c == ' ' || c == '\t'; });
  while (digits.ends_with('=')) digits.pop_back();
  // OpenSSL would read a "=" in the middle as "A", and pass over a "-" at the end.
  if (digits.size() % 4 == 1 || digits.find_first_of("=-") != std::string::npos) return std::nullopt;
  const auto size = digits.size() * 3 / 4;
  digits.append((4 - digits.size() % 4) % 4, '=');
  std::string bytes(digits.size(), '\0');
  if (EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(digits.data()),
                      static_cast<int>(digits.size())) < 0) {
    return std::nullopt;
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace weir::proxy
