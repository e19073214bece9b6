// libFuzzer's entry points.
//   weir-fuzz                                 lists each target and its sources
//   weir-fuzz --TARGET CORPUS [-FLAG=VALUE...]  adds the seeds to the folder CORPUS, and fuzzes
//   weir-fuzz --TARGET FILE                   runs one input
#include <fmt/core.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>

#include "tests/fuzz/target.hpp"

namespace {

// libFuzzer passes no context.
bool (*chosen)(std::string_view) = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* count, char*** words) {
  for (const auto& target : weir::fuzz::all_targets()) {
    if (*count == 1) fmt::print("{} {}\n", target.name, target.sources);
    if (*count < 3 || (*words)[1] != fmt::format("--{}", target.name)) continue;
    chosen = target.run;
    int number = 0;
    for (const auto* inputs : {&target.seeds, &target.findings}) {
      for (const auto& input : *inputs)
        std::ofstream(fmt::format("{}/seed-{}", (*words)[2], ++number)) << input;
    }
  }
  if (chosen != nullptr) return 0;
  if (*count > 1) fmt::print(stderr, "usage: weir-fuzz [--TARGET CORPUS|FILE [-FLAG=VALUE...]]\n");
  std::exit(*count == 1 ? 0 : 2);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  chosen({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
