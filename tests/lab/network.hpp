#pragma once

namespace weir::lab {

// Gives a fresh network namespace the lab's addresses. Refuses one that has any link but lo.
void build_network();

}  // namespace weir::lab
