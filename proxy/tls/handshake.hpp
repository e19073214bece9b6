#pragma once

#include "proxy/tls/openssl.hpp"
#include "proxy/transport/channel.hpp"

namespace weir::proxy {

enum class HttpVersion { http1, http2 };

// Puts the channel under TLS, as the side that `connection` was made for. Bytes already in the
// channel's input are the start of the handshake.
io::Task<Result<HttpVersion>> shake_hands(Channel& channel, Owned<SSL> connection);

}  // namespace weir::proxy
