#pragma once

#include "app/serve/options.hpp"
#include "proxy/options.hpp"

namespace weir::app {

// From --store and the flags beside it. It takes the password out of the environment, where a credential's
// command would find it, so call it before any thread starts. Throws Failure.
std::optional<proxy::StoreSettings> store_settings(const ServeOptions& options);

}  // namespace weir::app
