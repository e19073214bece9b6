#pragma once

#include <cstddef>
#include <string>

namespace weir {

// Bytes from the kernel's generator, fit for keys and identifiers.
std::string random_bytes(std::size_t count);

}  // namespace weir
