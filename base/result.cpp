#include "base/result.hpp"

#include <cerrno>
#include <system_error>

namespace weir {

Error errno_error(std::string_view step) {
  const int code = errno;
  return {std::string(step) + ": " + std::generic_category().message(code), code};
}

}  // namespace weir
