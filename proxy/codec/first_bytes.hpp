#pragma once

#include <string>
#include <string_view>

namespace weir::proxy {

// What a client speaks, told from the first bytes that it sends.
struct FirstBytes {
  enum class Kind { undecided, tls, http, other, malformed_tls };

  Kind kind = Kind::undecided;
  std::string server_name;  // of a TLS ClientHello; empty if it has none
};

// With `only_web`, whatever might still become an HTTP request is undecided. Without it, only the
// start of a well-known method is, so that a client of another protocol is not kept waiting.
FirstBytes classify_first_bytes(std::string_view bytes, bool only_web);

bool starts_like_tls(std::string_view bytes);

// A fatal access_denied alert (RFC 8446 section 6.2).
constexpr std::string_view kTlsAccessDenied{"\x15\x03\x03\x00\x02\x02\x31", 7};

}  // namespace weir::proxy
