#include "tests/fuzz/target.hpp"

#include <sys/mman.h>

#include <stdexcept>

#include "base/file.hpp"

namespace weir::fuzz {

std::vector<Target> all_targets() {
  auto targets = wire_targets();
  for (auto& target : policy_targets()) targets.push_back(std::move(target));
  return targets;
}

void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(std::string("it is not true that ") + promise);
}

MemoryFile::MemoryFile(std::string_view content) : fd_(::memfd_create("input", MFD_CLOEXEC)) {
  require(fd_ && write_all(fd_.get(), content), "a file can be made in memory");
}

}  // namespace weir::fuzz
