#include "app/inject/inject.hpp"

#include <unistd.h>

#include <memory>

#include "app/inject/manifest.hpp"
#include "base/diagnostics.hpp"
#include "base/file.hpp"
#include "cli/command.hpp"

namespace weir::cli {
namespace {

int inject_from_stdin(const app::InjectOptions& options) {
  if (::isatty(STDIN_FILENO) != 0) throw Failure("weir inject reads manifests on standard input; add < FILE");
  const auto manifests = read_all(STDIN_FILENO, app::manifest::kMaxBytes, "standard input").value();
  const auto injected = app::inject(manifests, options);
  write_all(STDOUT_FILENO, injected.manifests).value();
  for (const auto& note : injected.notes) diagnostics::info(note);
  return kExitYes;
}

}  // namespace

Command inject_command() {
  const auto options = std::make_shared<app::InjectOptions>();
  return {
      .name = "inject",
      .summary = "Add the sidecar to the Kubernetes workloads on stdin",
      .examples =
          "  weir inject --image localhost/weir < job.yaml | kubectl apply -f -\n"
          "  weir inject --image localhost/weir --ca weir-ca --trust weir-trust -- --label team=ml < "
          "job.yaml",
      .options = {{"--image", &options->image, "IMAGE", "weir's image", true},
                  {"--policy-map", &options->policy, "CONFIGMAP", "Holds policy.yaml (default weir-sidecar)"},
                  {"--ca", &options->ca, "SECRET", "Holds tls.crt and tls.key, for the gate's /etc/weir-ca"},
                  {"--secrets", &options->secrets, "SECRET", "Holds credentials, for its /etc/weir-secrets"},
                  {"--signing-key", &options->signing_key, "SECRET",
                   "Holds audit.key, for its /etc/weir-signing-key"},
                  {"--trust", &options->trust, "CONFIGMAP",
                   "Holds ca-bundle.pem, the CAs that the workload's programs are to trust"},
                  {"--run-as", &options->run_as, "UID", "The user of containers that name none"}},
      .trailing_words = &options->serve_flags,
      .trailing_flags_help = "Flags for the sidecar's \"weir serve\", behind --",
      .run = [options] { return inject_from_stdin(*options); },
  };
}

}  // namespace weir::cli
