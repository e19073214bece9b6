#pragma once

#include "audit/report/html.hpp"
#include "audit/report/report.hpp"

namespace weir::audit {

// Each is the body of one section of the page, or empty if there is nothing to draw.
Html timeline_chart(const Report& report);
Html bytes_out_chart(const Summary& summary);

}  // namespace weir::audit
