#pragma once

namespace weir::app {

constexpr const char* kPosterProcessName = "weir-export";

// The process that looks the collector up, talks to it and parses its replies. It is confined as the gate is.
int poster_main();

}  // namespace weir::app
