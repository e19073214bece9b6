#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace weir::audit {

// Every line has this frame, whatever lies between:
//   {"v":1,"seq":7,...[,"signature":"HEX"],"chain":"HEX"}
constexpr std::string_view kLineStart = R"({"v":1,"seq":)";
constexpr std::string_view kSignatureLabel = R"(,"signature":")";
constexpr std::string_view kChainLabel = R"(,"chain":")";

// A SHA-256 digest in lower-case hex.
class Digest {
 public:
  static constexpr std::size_t kSize = 64;

  // All zeros: what the first record of a log follows.
  Digest() { hex_.fill('0'); }
  static std::optional<Digest> parse(std::string_view hex);

  // SHA-256 over this digest's hex and `bytes`.
  Digest extended_by(std::string_view bytes) const;

  std::string_view hex() const { return {hex_.data(), hex_.size()}; }
  bool operator==(const Digest&) const = default;

 private:
  std::array<char, kSize> hex_;
};

// The end of a chain: its last record's `seq` and `chain`.
struct ChainPosition {
  std::uint64_t seq = 0;
  Digest digest;

  bool operator==(const ChainPosition&) const = default;
};

struct ChainedLine {
  ChainPosition position;
  std::string_view covered;  // the bytes that the digest is over

  // Reads the frame of a line that has no line end.
  static std::optional<ChainedLine> parse(std::string_view line);
};

}  // namespace weir::audit
