#include "bench/proxies.hpp"

namespace weir::bench {

void rules_row(const Effort& effort) {
  constexpr int kMany = 100'000;
  Scene scene(effort, Traffic::http);
  compare(effort, {"rules: from exec to listening, with 100,000 rules",
                   {"seconds"},
                   {{"weir", [&] { return Figures{scene.weir(kMany).seconds_to_start()}; }},
                    {"HAProxy", [&] { return Figures{scene.haproxy(kMany).seconds_to_start()}; }, 1}}});

  const auto many = scene.weir(kMany), few = scene.weir();
  compare(effort, {"rules: plain HTTP requests",
                   columns_for("request"),
                   {{"weir, 100,000 rules", [&] { return many.keep_alive(effort.run); }},
                    {"weir, 100 rules", [&] { return few.keep_alive(effort.run); }, 1 / 1.05}}});
}

}  // namespace weir::bench
