#include "tests/e2e/faults/fixture.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <filesystem>

namespace weir::lab {

Faults::Faults() {
  for (const auto& place : {kHealthy, kAiling}) dns_.add(place.host, place.address);
}

void Faults::start(std::string_view network, const Words& flags, const Launch& launch) {
  gate_.emplace(Door::http, policy(fmt::format("allow: ['*.example']\n{}", network)), flags, launch);
}

long open_descriptors(pid_t pid) {
  return std::distance(std::filesystem::directory_iterator(fmt::format("/proc/{}/fd", pid)), {});
}

void raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace weir::lab
