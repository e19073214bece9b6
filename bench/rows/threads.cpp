#include "bench/proxies.hpp"

namespace weir::bench {

void threads_row(const Effort& effort) {
  Scene scene(effort, Traffic::http);
  const auto two = scene.weir(kUsualRules, 2), one = scene.weir();
  compare(effort,
          {"threads: what a second thread costs plain HTTP requests",
           columns_for("request"),
           {{"weir, 2 threads", [&] { return two.keep_alive(effort.run); }},
            {"weir, 1 thread", [&] { return one.keep_alive(effort.run); }}},
           "The second thread shares a core with the load, so the rate shows nothing of how weir scales."});
}

}  // namespace weir::bench
