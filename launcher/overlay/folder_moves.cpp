#include "launcher/overlay/folder_moves.hpp"

#include <filesystem>

#include "base/text.hpp"
#include "launcher/files/baseline.hpp"

namespace weir::launcher {

std::optional<std::string> folder_that_git_cannot_move(const FilePlan& plan, std::string working_directory,
                                                       const std::vector<std::string>& words) {
  std::size_t at = 1;
  for (; at + 1 < words.size() && words[at].starts_with('-'); ++at) {
    if (words[at] == "-C") working_directory = join(working_directory, words[at + 1]);
    if (words[at] == "-C" || words[at] == "-c") ++at;
  }
  if (at >= words.size() || words[at] != "mv") return {};
  // The last word is the destination.
  for (++at; at + 1 < words.size(); ++at) {
    const auto path = parent_of(
        std::filesystem::path(join(working_directory, words[at]) + '/').lexically_normal().string());
    const auto* mount = plan.mount_of(path);
    if (mount == nullptr || mount->second.access != Access::overlay) continue;
    const auto* node = &plan.before.at(mount->first)->tree();
    const auto inside = relative_to(path, mount->first);
    for (const auto name : split(inside, '/')) {
      if (node != nullptr && !name.empty()) node = node->child(name);
    }
    if (node != nullptr && S_ISDIR(node->stamp.mode)) return words[at];
  }
  return {};
}

}  // namespace weir::launcher
