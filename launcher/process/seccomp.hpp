#pragma once

#include "base/fd.hpp"

namespace weir::launcher {

struct FilterOptions {
  // `cpus` rests on the affinity mask, so that it must stay as it is.
  bool fix_affinity = false;
};

// Loads the filter for the caller, who must have no_new_privs, and returns the listener that hears
// of each exec and connect. There is none where an outer sandbox holds the one that the kernel
// allows. Throws a Failure.
Fd load_syscall_filter(const FilterOptions& options);

}  // namespace weir::launcher
