#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"

// What libFuzzer drives (./dev fuzz), and what the ordinary tests run again on the seeds.
namespace weir::fuzz {

struct Target {
  std::string_view name;
  // Whether the parser took the input. Throws where a promise about the result does not hold.
  bool (*run)(std::string_view input);
  // The source files whose coverage is reported, as a regular expression.
  std::string_view sources;
  // Inputs that the parser takes.
  std::vector<std::string> seeds;
  // Inputs that once showed a fault.
  std::vector<std::string> findings;
};

std::vector<Target> policy_targets();
std::vector<Target> wire_targets();
Target http2_target();
Target json_target();
std::vector<Target> model_targets();
Target agent_target();
std::vector<Target> export_targets();
std::vector<Target> aws_targets();
Target box_target();
Target screen_target();
Target lookalike_target();
Target overlay_target();
Target manifest_target();
std::vector<Target> static_secret_targets();
std::vector<Target> tool_targets();
std::vector<Target> git_targets();
std::vector<Target> content_targets();
Target gate_target();
Target store_target();
std::vector<Target> login_targets();
std::vector<Target> mcp_targets();
std::vector<Target> minted_targets();
std::vector<Target> question_targets();
std::vector<Target> host_file_targets();
std::vector<Target> package_targets();
std::vector<Target> all_targets();

void require(bool holds, const char* promise);

// The same for the same input, so that a finding can be run again.
std::vector<std::string_view> some_split(std::string_view input);

// For the readers that take a path.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view content);
  std::string path() const { return "/proc/self/fd/" + std::to_string(fd_.get()); }

 private:
  Fd fd_;
};

}  // namespace weir::fuzz
