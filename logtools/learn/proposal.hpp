#pragma once

#include <string>

#include "logtools/learn/traffic.hpp"
#include "policy/file/draft.hpp"

namespace weir::logtools {

struct ProposalOptions {
  // Also open the private addresses that traffic went to, each exactly.
  bool private_addresses = false;
  // The policy then says so, since it outlives the warning.
  bool is_log_altered = false;
};

// The rules for one of the clients of `traffic`.
policy::Draft::Level propose_rules(const Traffic& traffic, const ClientTraffic& client,
                                   const ProposalOptions& options);

// A commented policy that allows what passed and as little else as it can. It has no wildcard of its own.
std::string propose_policy(const Traffic& traffic, const ProposalOptions& options = {});

}  // namespace weir::logtools
