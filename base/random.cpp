#include "base/random.hpp"

#include <sys/random.h>

#include <cerrno>

#include "base/result.hpp"

namespace weir {

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  for (std::size_t filled = 0; filled < count;) {
    const auto got = ::getrandom(bytes.data() + filled, count - filled, 0);
    if (got < 0 && errno != EINTR) throw Failure(errno_error("getrandom").message);
    if (got > 0) filled += static_cast<std::size_t>(got);
  }
  return bytes;
}

}  // namespace weir
