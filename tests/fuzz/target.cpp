#include "tests/fuzz/target.hpp"

#include <sys/mman.h>

#include <stdexcept>

#include "base/file.hpp"
#include "tests/proxy/fixture.hpp"

namespace weir::fuzz {

std::vector<Target> all_targets() {
  auto targets = wire_targets();
  targets.push_back(http2_target());
  targets.push_back(json_target());
  for (auto& target : model_targets()) targets.push_back(std::move(target));
  targets.push_back(agent_target());
  for (auto& target : export_targets()) targets.push_back(std::move(target));
  for (auto& target : aws_targets()) targets.push_back(std::move(target));
  targets.push_back(box_target());
  targets.push_back(screen_target());
  targets.push_back(lookalike_target());
  for (auto& target : static_secret_targets()) targets.push_back(std::move(target));
  targets.push_back(overlay_target());
  targets.push_back(manifest_target());
  for (auto& target : git_targets()) targets.push_back(std::move(target));
  for (auto& target : tool_targets()) targets.push_back(std::move(target));
  for (auto& target : content_targets()) targets.push_back(std::move(target));
  targets.push_back(gate_target());
  for (auto& target : mcp_targets()) targets.push_back(std::move(target));
  for (auto& target : login_targets()) targets.push_back(std::move(target));
  for (auto& target : minted_targets()) targets.push_back(std::move(target));
  targets.push_back(store_target());
  for (auto& target : question_targets()) targets.push_back(std::move(target));
  for (auto& target : package_targets()) targets.push_back(std::move(target));
  for (auto& target : host_file_targets()) targets.push_back(std::move(target));
  for (auto& target : policy_targets()) targets.push_back(std::move(target));
  return targets;
}

void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(std::string("it is not true that ") + promise);
}

std::vector<std::string_view> some_split(std::string_view input) {
  std::mt19937 random(std::hash<std::string_view>()(input));
  return proxy::random_split(input, random);
}

MemoryFile::MemoryFile(std::string_view content) : fd_(::memfd_create("input", MFD_CLOEXEC)) {
  require(fd_ && write_all(fd_.get(), content), "a file can be made in memory");
}

}  // namespace weir::fuzz
