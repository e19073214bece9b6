#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "policy/decide/verdict.hpp"

namespace weir::policy {

// The `detail` of a denial that no further rule would lift.
constexpr std::string_view kOfflineDetail = "the policy's mode is offline";
constexpr std::string_view kNoClientForClaims = "the token's claims match no client";
constexpr std::string_view kManyClientsForClaims = "the token's claims match more than one client";
constexpr std::string_view kNoIssuerKeys = "the gate could not get the keys of the token's issuer";
constexpr std::string_view kOwnListenerDetail = "it leads to one of the gate's own listeners";

// The `detail` of a denial that rests on a CNAME, which no record holds.
constexpr std::string_view kMetadataAliasDetail = "it is an alias of a cloud metadata endpoint";
constexpr std::string_view kDeniedAliasDetail = "it is an alias of a name that a deny rule matches";

// The `detail` of a `protocol` denial that "protocol: any" would not lift.
constexpr std::string_view kInspectedDetail = "it is inspected, and so carries only HTTP";

// The origins of rules that were added to a live gate.
constexpr std::string_view kApprovedOnce = "approved once";
constexpr std::string_view kApprovedForRun = "approved for this run";
constexpr std::string_view kApprovedAlways = "approved for good";
constexpr std::string_view kAllowedLive = "weir ctl allow";
constexpr std::string_view kDeniedLive = "weir ctl deny";

constexpr bool is_approval(std::string_view origin) {
  return origin == kApprovedOnce || origin == kApprovedForRun || origin == kApprovedAlways;
}

// What follows the advice on a DNS question, which does not tell which port will be used.
constexpr std::string_view kOtherPortsNote = " (add :PORT for ports other than 80 and 443)";

// The advice on a denied DNS question, for the port that this program is known to use.
std::string hint_for_program(std::string hint, std::string_view program);

// Quoted for a shell, if it must be.
std::string shell_word(std::string_view text);

// "--allow RULE", quoted for a shell.
std::string allow_flag(std::string_view rule);

// The rule for this host on these ports; with none, on 80 and 443.
std::string rule_text(const Host& host, std::span<const std::uint16_t> ports = {});
// The rule for this host on this port, which is left out where a name implies it.
std::string host_rule(const Host& host, std::uint16_t port);
// The narrowest rule that allows this request and can be written down.
std::string request_rule(const Destination& destination);

// The command that follows a hint on a live gate, or nothing if none can. `gate_flags` choose the gate, as in
// "--run ID", and are empty if it takes no commands.
std::string live_command(std::string_view hint, std::string_view gate_flags, std::string_view client);

}  // namespace weir::policy
