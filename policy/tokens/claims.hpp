#pragma once

#include <string>
#include <utility>
#include <vector>

#include "policy/policy.hpp"

// What the claims of an OpenID Connect token say about its holder.
namespace weir::policy {

constexpr std::size_t kMaxRecordedClaimBytes = 256;

// Names and values. A nested claim's name is joined with dots, and each item of a list is an entry.
using Claims = std::vector<std::pair<std::string, std::string>>;

// Whether the client has `claims`, and each of them matches.
bool claims_match(const Client& client, const Claims& claims);

// Those that say which job holds the token, for its records.
Claims claims_of_job(const Claims& claims);

// About clients that would admit more jobs than was probably meant, or none.
std::vector<std::string> identity_warnings(const Policy& policy);

}  // namespace weir::policy
