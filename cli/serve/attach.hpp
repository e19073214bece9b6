#pragma once

#include <string>

#include "netns-setup/sealed_network.hpp"

namespace weir::cli {

// `--netns PATH`: furnishes that namespace as a box's, and gives its listeners. The caller stays
// where it is, and must have one thread. Throws a Failure if the namespace has another way out.
netns::SealedNetwork attach_to_namespace(const std::string& path);

}  // namespace weir::cli
