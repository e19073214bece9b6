#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace weir::policy {

struct Imported {
  std::string yaml;
  // What could not be carried over, or works differently here.
  std::vector<std::string> warnings;
};

// `format` is smokescreen, sandbox-runtime, iron-proxy or squid. `name` is the file's, for messages.
Result<Imported> import_policy(std::string_view format, std::string_view bytes, std::string_view name);

}  // namespace weir::policy
