#include "cli/start_record.hpp"

#include "cli/command.hpp"

namespace weir::cli {

audit::JsonMembers start_members(const policy::Policy& policy) {
  audit::JsonMembers members;
  members.text("version", version()).text("policy_hash", policy.hash).text("mode", to_string(policy.default_client().mode));
  audit::JsonMembers presets;
  for (const auto& preset : policy.presets) presets.texts(preset.name, preset.rules);
  if (!policy.presets.empty()) members.object("presets", presets);
  return members;
}

}  // namespace weir::cli
