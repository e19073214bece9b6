#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "base/clock.hpp"

// Every fixed bound of the proxy. docs/reference/bounds.md lists them.
namespace weir::proxy::limits {

constexpr std::size_t kKiB = 1024;

// Messages
constexpr std::size_t kHeadBytes = 64 * kKiB;  // a head, a trailer section, an HTTP/2 header list
constexpr std::size_t kChunkLineBytes = 4 * kKiB;
constexpr std::size_t kClientHelloBytes = 64 * kKiB;
constexpr std::size_t kProxyHeaderBytes = 4 * kKiB;
constexpr int kInterimResponses = 16;

// Searching a compressed body
constexpr std::size_t kUndecidedCodedBytes = 1024 * kKiB;
constexpr int kZstdWindowBits = 23;  // RFC 9659 section 3

// Bodies that are held for content rules
constexpr std::size_t kHeldBytesOfClient = 128 * kKiB * kKiB;
constexpr std::size_t kHeldBytes = 512 * kKiB * kKiB;
constexpr std::size_t kGitCommandBytes = 1024 * kKiB;
constexpr std::size_t kGraphqlBytes = 1024 * kKiB;

// MCP
constexpr std::size_t kMcpMessageBytes = 16 * kKiB * kKiB;
constexpr std::size_t kMcpRequestValues = 50'000;
constexpr std::size_t kMcpListValues = 200'000;
constexpr std::size_t kMcpBatch = 100;
constexpr std::size_t kMcpActions = 1000;
constexpr std::size_t kMcpNameBytes = 8 * kKiB;
constexpr std::size_t kMcpAlertsOfList = 32;
constexpr std::size_t kRpcIdBytes = kKiB;
constexpr std::size_t kRpcAnswers = 2 * kMcpBatch;

// Model APIs
constexpr std::size_t kModelRequestBytes = 64 * kKiB * kKiB;  // or one WebSocket message
constexpr std::size_t kModelEventBytes = 16 * kKiB * kKiB;
constexpr std::size_t kModelUrlBytes = 8 * kKiB;
constexpr std::size_t kModelNameBytes = 128;
constexpr std::size_t kModelActions = 1000;
constexpr std::size_t kModelValues = 5000;   // held at one time, which is those of one tool
constexpr std::size_t kOpenModelCalls = 64;  // on one WebSocket
constexpr std::uint64_t kAssumedOutputTokens = 32'000;
constexpr Duration kTokenWaitStep{50};

// For each thread
constexpr std::size_t kSockets = 131072;
constexpr std::size_t kReadBytes = 64 * kKiB;
constexpr std::size_t kClientBacklogBytes = 32 * kKiB * kKiB;
constexpr std::size_t kSpareBuffers = 64;
constexpr std::size_t kPipeBytes = 1024 * kKiB;
constexpr std::size_t kPipes = 16;  // a user without privileges gets 64 MiB of pipes in all

// Waits
constexpr Duration kServerFirstGrace{100};
constexpr Duration kDialAheadDelay{2};      // most clients that speak first have done so by then
constexpr Duration kNextAddressDelay{250};  // RFC 8305 section 5
constexpr Duration kLinger = std::chrono::seconds(2);
constexpr Duration kProgressInterval = std::chrono::seconds(30);

constexpr Duration kTokenCheckInterval = std::chrono::seconds(5);

// Dialling
constexpr std::size_t kRacedAddresses = 16;
constexpr std::size_t kAddressesThroughParent = 4;

// Idle connections to origins, for each thread
constexpr std::size_t kPooledConnections = 512;
constexpr Duration kPoolIdle = std::chrono::seconds(30);
// Many servers drop an idle connection at 5 s. A request that cannot be sent again must not race that.
constexpr Duration kPoolIdleWithoutRetry = std::chrono::seconds(2);

// HTTP/2, for each connection
constexpr std::uint32_t kHttp2Streams = 100;
constexpr std::uint32_t kHttp2StreamWindow = 256 * kKiB;
constexpr std::size_t kHttp2HeaderFrames = 16;
constexpr std::size_t kHttp2QueuedFrames = 1000;
constexpr int kHttp2Resets = 200;  // in kHttp2ResetPeriod
constexpr Duration kHttp2ResetPeriod = std::chrono::seconds(10);

// HTTP/2, for each client. A stream counts as unread if two checks in a row find the same bytes waiting.
constexpr std::size_t kClientStreams = 3 * std::size_t{kHttp2Streams};
constexpr std::size_t kUnreadStreams = kHttp2Streams;
constexpr Duration kUnreadCheckInterval{10};

// TLS
constexpr Duration kTlsBufferHold{250};
constexpr std::size_t kCachedLeaves = 1024;
constexpr std::size_t kCachedSessions = 1024;
constexpr std::size_t kPemFileBytes = 8192 * kKiB;

// Package registries
constexpr std::size_t kHeldIndexBytes = 4096 * kKiB;  // as they came; a longer list is fetched twice
constexpr std::size_t kIndexReleases = 200'000;
constexpr std::size_t kIndexTextBytes = 1024 * kKiB;  // of one string or line
constexpr std::size_t kRememberedReleases = 250'000;
constexpr std::size_t kDatesForOneList = 20;  // of Go, whose lists have none

// Log-ins that the gate holds, for each credential
constexpr std::size_t kTokensInMessage = 8;
constexpr std::size_t kHeldRefreshTokens = 32;
constexpr std::size_t kHeldTokens = 128;
constexpr std::size_t kLoginStoreBytes = 768 * kKiB;
constexpr std::size_t kLoginExchanges = 64;
constexpr Duration kLoginLockStep{25};

// Redirects
constexpr std::size_t kRememberedRedirects = 4096;
constexpr Duration kRedirectLifetime = std::chrono::seconds(60);

// The metrics port
constexpr std::size_t kMetricsConnections = 64;
constexpr Duration kMetricsTime = std::chrono::seconds(5);

// Credentials
constexpr std::size_t kShortestSecret = 4;
constexpr std::size_t kSecretBytes = 16 * kKiB;
constexpr std::size_t kFormerSecrets = 4;
constexpr std::size_t kFormerTokens = 64;
constexpr std::size_t kUnexpiredTokens = 4;            // that a 401 can make the gate mint
constexpr std::size_t kTokenRequestBytes = 64 * kKiB;  // of a client's, where the gate reads it
constexpr std::size_t kTokenReplyBytes = 256 * kKiB;
constexpr Duration kTokenCallTime = std::chrono::seconds(15);
constexpr std::size_t kTokenErrorBytes = 300;  // of each text that is quoted from a token endpoint
constexpr std::chrono::seconds kAssumedTokenLife = std::chrono::hours(1);
constexpr std::chrono::seconds kLongestTokenLife = std::chrono::hours(24);
constexpr Duration kTokenRenewalLead = std::chrono::minutes(5);
constexpr Duration kTokenRetryPause = std::chrono::seconds(2);
constexpr Duration kRenewalWaitStep{10};
constexpr std::size_t kAwsChunkBytes = 8 * kKiB * kKiB;
constexpr std::size_t kAwsHeldBytes = 80 * kKiB * kKiB;  // Lambda takes the most: 50 MB in base64

}  // namespace weir::proxy::limits
