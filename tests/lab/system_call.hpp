#pragma once

#include <string_view>

#include "base/result.hpp"

namespace weir::lab {

// The result of a system call that has to succeed.
template <class T>
T must(T result, std::string_view step) {
  if (result < 0) throw Failure(errno_error(step).message);
  return result;
}

}  // namespace weir::lab
