#pragma once

// A second layer under the mounts: it holds even for a descriptor that leads out of the box.
namespace weir::launcher {

struct FilePlan;

// From this version on, a Unix socket that was bound outside the box cannot be connected to.
constexpr int kLandlockAbiWithUnixSockets = 9;

// 0 if the kernel has no Landlock, or only the first version, which forbids moving files.
int usable_landlock_abi();

// For a process in the box's root that has no_new_privs. Throws a Failure.
void restrict_with_landlock(const FilePlan& plan, int abi);

}  // namespace weir::launcher
