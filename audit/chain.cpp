#include "audit/chain.hpp"

// The EVP interface would load a provider at start and allocate for each record.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include "base/text.hpp"

namespace weir::audit {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdef";
constexpr std::string_view kLineEnd = "\"}";

}  // namespace

std::optional<Digest> Digest::parse(std::string_view hex) {
  if (hex.size() != kSize) return std::nullopt;
  bool valid = true;
  for (const char c : hex) valid &= (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f');
  if (!valid) return std::nullopt;
  Digest digest;
  hex.copy(digest.hex_.data(), kSize);
  return digest;
}

Digest Digest::extended_by(std::string_view bytes) const {
  SHA256_CTX context;
  std::array<unsigned char, SHA256_DIGEST_LENGTH> sum;
  SHA256_Init(&context);
  SHA256_Update(&context, hex_.data(), hex_.size());
  SHA256_Update(&context, bytes.data(), bytes.size());
  SHA256_Final(sum.data(), &context);
  Digest next;
  for (std::size_t i = 0; i < sum.size(); ++i) {
    next.hex_[2 * i] = kHexDigits[sum[i] >> 4];
    next.hex_[2 * i + 1] = kHexDigits[sum[i] & 15];
  }
  return next;
}

std::optional<ChainedLine> ChainedLine::parse(std::string_view line) {
  constexpr auto kTailSize = kChainLabel.size() + Digest::kSize + kLineEnd.size();
  if (!line.starts_with(kLineStart) || !line.ends_with(kLineEnd) ||
      line.size() < kLineStart.size() + kTailSize) {
    return std::nullopt;
  }
  const auto covered = line.substr(0, line.size() - kTailSize);
  const auto tail = line.substr(covered.size());
  const auto from_seq = covered.substr(kLineStart.size());
  const auto seq = parse_decimal(from_seq.substr(0, from_seq.find(',')));
  const auto digest = Digest::parse(tail.substr(kChainLabel.size(), Digest::kSize));
  if (!tail.starts_with(kChainLabel) || !seq || !digest) return std::nullopt;
  return ChainedLine{{*seq, *digest}, covered};
}

}  // namespace weir::audit
