#pragma once

#include <cstdint>
#include <optional>

#include "base/fd.hpp"

namespace weir::launcher {

struct FilterOptions {
  // `cpus` rests on the affinity mask, so that it must stay as it is.
  bool fix_affinity = false;
  // The limit, if there is one. The listener then also hears of each exit and of the closing of a
  // high descriptor: the last moments at which a full table can be seen.
  std::optional<std::uint64_t> open_files;
};

// Loads the filter for the caller, who must have no_new_privs, and returns the listener that hears
// of each exec and connect. There is none where an outer sandbox holds the one that the kernel
// allows. Throws a Failure.
Fd load_syscall_filter(const FilterOptions& options);

}  // namespace weir::launcher
