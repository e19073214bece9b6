#pragma once

#include <sys/types.h>

#include "launcher/host.hpp"

// Both throw a Failure that names the cause and the cure where the machine refuses user namespaces.
namespace weir::launcher {

// Like fork(2); the child is PID 1 in new user, mount and PID namespaces. The caller must have one thread.
pid_t fork_into_namespaces();

// In that child: maps the user to itself, and adds network, IPC and UTS namespaces.
void furnish_namespaces(const Host& host);

}  // namespace weir::launcher
