#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/policy.hpp"

namespace weir::policy {

using PolicyPtr = std::shared_ptr<const Policy>;

// These throw if the policy does not load.
PolicyPtr load(std::string_view yaml);
PolicyPtr load_rules(std::vector<std::string> allow, std::vector<std::string> deny = {},
                     std::string mode = "allowlist");

// The error, or "loaded".
std::string error_of(const PolicySources& sources);
std::string yaml_error(std::string_view yaml);

// The reason's code, behind "would-deny " if that is the decision.
std::string code_of(const Verdict& verdict);

// A target as `weir explain` takes it, and then perhaps " -> ADDRESS" for what its name resolves to.
Verdict verdict_on(const Policy& policy, std::string_view target,
                   const std::optional<std::string>& client = {});

struct Case {
  std::string_view target;
  std::string_view code;
};
void expect_codes(const PolicyPtr& policy, const std::vector<Case>& cases,
                  const std::optional<std::string>& client = {});

void expect_mentions(std::string_view text, std::string_view part);

Hostname name(std::string_view text);
IpAddress address(std::string_view text);

// Sets a variable, or unsets it for a null value, until the end of the scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::optional<std::string>& value);
  ScopedVariable(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  const char* name_;
  std::optional<std::string> before_;
};

}  // namespace weir::policy
