#pragma once

#include <string>
#include <vector>

#include "cli/run/options.hpp"

namespace weir::cli {

// What a policy hands to a box, in words.
struct Authority {
  std::vector<std::string> read, write, connect, act_as;
  std::vector<std::string> warnings;
};

// Opens no file of the user's and reads no secret. Throws a Failure for a grant that cannot be given.
Authority authority_of(const BoxSettings& settings);

}  // namespace weir::cli
