#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace weir {

// Reads to the end. More than `limit` bytes is an error that names `what`.
Result<std::string> read_all(int fd, std::size_t limit, std::string_view what);
Result<std::string> read_file(const std::string& path, std::size_t limit);

// Writes every byte, waiting if the descriptor is non-blocking.
Result<> write_all(int fd, std::string_view bytes);

}  // namespace weir
