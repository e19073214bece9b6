#pragma once

#include <chrono>
#include <cstddef>
#include <string_view>

#include "dns/answer.hpp"

namespace weir::dns {

constexpr std::size_t kMaxAliases = 16;
// Further records of an answer are dropped.
constexpr std::size_t kMaxAnswerRecords = 512;

constexpr std::chrono::seconds kMaxTtl{3600};
constexpr std::chrono::seconds kMaxNegativeTtl{60};
// For a negative answer that has no SOA record to give its time.
constexpr std::chrono::seconds kBareNegativeTtl{2};

// Reads an upstream resolver's response. Only records that the CNAME chain from the question's name
// leads to are believed, and the answer expires with the first link of that chain.
Answer read_response(std::string_view message, const Question& question, Instant now);

}  // namespace weir::dns
