#pragma once

#include "base/result.hpp"
#include "launcher/overlay/stage.hpp"

namespace weir::launcher {

// Makes one change in the user's folder. It follows no symlink, makes no special or set-id file, and
// leaves alone what the host has changed since the run began; the error then says which it was.
// A file appears whole or not at all.
Result<> apply_change(const Stage& stage, const StagedChange& change);

}  // namespace weir::launcher
