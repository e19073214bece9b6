#include <fmt/core.h>

#include <cerrno>
#include <limits>
#include <memory>

#include "base/diagnostics.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "netns-setup/pod_capture.hpp"

namespace weir::cli {
namespace {

std::uint32_t gate_uid(const std::string& text) {
  const auto uid = parse_decimal(text);
  if (!uid || *uid >= std::numeric_limits<std::uint32_t>::max()) {
    throw Failure(
        "--gate-uid takes the number of the user that \"weir serve --capture\" runs as, such as 61080");
  }
  if (*uid == 0)
    throw Failure("--gate-uid 0 would let every root process out; give the gate a user of its own");
  return static_cast<std::uint32_t>(*uid);
}

int capture(std::uint32_t uid) {
  if (const auto loaded = netns::capture_other_users(uid); !loaded) {
    throw Failure(
        loaded.error().message +
        (loaded.error().code == EPERM
             ? "\nthis takes NET_ADMIN: in a container, run it as root and add that capability"
             : "\nthe kernel needs nftables for the inet family, with nft_redir, nft_ct and nft_fib_inet"));
  }
  diagnostics::info(fmt::format(
      "only user {} can leave this network namespace now; run \"weir serve --capture\" as that user", uid));
  return kExitYes;
}

}  // namespace

Command netns_command() {
  const auto uid = std::make_shared<std::optional<std::string>>();
  Command capture_command{
      .name = "capture",
      .summary =
          "Send every other user's TCP and DNS in this network namespace to \"weir serve --capture\", "
          "and refuse the rest. For a pod: on a host it cuts off the whole machine",
      .examples = "  weir netns capture --gate-uid 61080",
      .options = {{"--gate-uid", uid.get(), "N", "The user that the gate runs as, and nothing else does",
                   true}},
      .run = [uid] { return capture(gate_uid(uid->value())); }};
  return {.name = "netns",
          .summary = "Load the rules that make a sidecar gate a pod's only way out",
          .examples = capture_command.examples,
          .subcommands = {std::move(capture_command)}};
}

}  // namespace weir::cli
