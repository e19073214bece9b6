#pragma once

#include <stop_token>
#include <string>

#include "base/command.hpp"
#include "policy/settings.hpp"

namespace weir::proxy {

// Reads a credential's secret from the host. A command may take a while, so never call this on a
// loop. No error quotes what was read.
Result<std::string> fetch_secret(const policy::Credential& credential, const RunCommand& run,
                                 const std::stop_token& stop = {});

}  // namespace weir::proxy
