#pragma once

#include <string>

#include "logtools/export/fields.hpp"

namespace weir::logtools {

// The record as one event of the Open Cybersecurity Schema Framework, in JSON.
std::string to_ocsf(const Entry& entry, const Resource& resource);

}  // namespace weir::logtools
