#pragma once

#include <string_view>

// Messages for whoever runs weir, on stderr behind "weir: ". Decisions go to the audit log instead.
// Each line is made printable here, so a message may quote a box or the network.
namespace weir::diagnostics {

void error(std::string_view message);
void warn(std::string_view message);
void info(std::string_view message);
// Shown only with WEIR_DEBUG=1 in the environment.
void debug(std::string_view message);

// Drops everything but errors.
void be_quiet();

}  // namespace weir::diagnostics
