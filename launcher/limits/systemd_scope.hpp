#pragma once

#include <string>

namespace weir::launcher {

// Asks the user's systemd (for root, the system's) to move weir into a delegated cgroup of its own,
// which systemd removes when weir has ended. False if there is no systemd or it declines.
bool enter_systemd_scope(const std::string& name);

}  // namespace weir::launcher
