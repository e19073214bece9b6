#include "app/attribution.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <cstdlib>
#include <map>
#include <string_view>
#include <utility>

#include "audit/json.hpp"
#include "audit/label.hpp"
#include "base/phrases.hpp"

namespace weir::app {

std::string attribution_members(const std::vector<std::string>& labels) {
  if (labels.size() > kMaxLabels)
    throw Failure(fmt::format("--label can be given at most {} times", kMaxLabels));
  std::map<std::string, std::string> values;
  audit::JsonMembers written;
  for (const auto& text : labels) {
    const auto label = audit::Label::parse(text).value();
    if (text.size() > kMaxLabelBytes) {
      throw Failure(fmt::format("--label {}: a label has at most {} bytes; shorten it", excerpt(label.key),
                                kMaxLabelBytes));
    }
    const auto [known, is_new] = values.emplace(label.key, label.value);
    if (known->second != label.value)
      throw Failure(fmt::format("--label {} has two values; give one", excerpt(label.key)));
    if (is_new) written.text(label.key, label.value);
  }

  audit::JsonMembers members;
  if (!labels.empty()) members.object("labels", written);
  if (utsname system{}; ::uname(&system) == 0) members.text("machine", system.nodename);
  for (const auto& [member, variable] :
       {std::pair{"pod", "WEIR_POD_NAME"}, {"namespace", "WEIR_POD_NAMESPACE"}, {"node", "WEIR_NODE_NAME"}}) {
    if (const char* value = std::getenv(variable); value != nullptr && *value != '\0')
      members.text(member, std::string_view(value).substr(0, kMaxLabelBytes));
  }
  return members.members();
}

}  // namespace weir::app
