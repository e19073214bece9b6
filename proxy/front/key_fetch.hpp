#pragma once

#include "proxy/admission/downstream.hpp"

// The gate's own calls for the keys of `tokens.oidc`.
namespace weir::proxy {

// Begins to fetch the keys of each issuer whose time has come.
void refresh_issuer_keys(WorkerContext& worker);

// For a client whose token names a key that the gate lacks: asks the issuer, unless that was done a moment
// ago, and identifies the client again.
io::Task<> await_issuer_keys(Downstream& downstream);

}  // namespace weir::proxy
