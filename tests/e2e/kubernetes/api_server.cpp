#include "tests/e2e/kubernetes/api_server.hpp"

#include <fmt/core.h>

#include <optional>

#include "base/result.hpp"

namespace weir::lab {
namespace {

constexpr Duration kServerLife = std::chrono::minutes(20);
constexpr Duration kServerStart = std::chrono::minutes(3);

std::string program(std::string_view name) {
  auto path = source_path("build/kubernetes/bin/").append(name);
  if (!exists(path)) throw Failure("build/kubernetes is not complete; ./dev test installs it");
  return path;
}

class SharedServer : public testing::Environment {
 public:
  void TearDown() override { server.reset(); }
  std::optional<ApiServer> server;
};

auto* const kShared = static_cast<SharedServer*>(testing::AddGlobalTestEnvironment(new SharedServer));

}  // namespace

const ApiServer& ApiServer::shared() {
  return kShared->server ? *kShared->server : kShared->server.emplace();
}

ApiServer::ApiServer()
    : etcd_({program("etcd"), "--data-dir", folder_ / "etcd"}, {.limit = kServerLife}),
      server_(command(), {.limit = kServerLife}) {
  folder_.write(
      "config",
      fmt::format("clusters: [{{name: lab, cluster: {{server: 'https://{}', certificate-authority: {}}}}}]\n"
                  "users: [{{name: lab, user: {{token: lab}}}}]\n"
                  "contexts: [{{name: lab, context: {{cluster: lab, user: lab}}}}]\n"
                  "current-context: lab\n",
                  kAddress, ca_file()),
      0600);
  const auto is_ready = [&] {
    return run(shell("sleep 0.3; kubectl get --raw /readyz && kubectl get namespace default"), admin())
               .code == 0;
  };
  if (!eventually([&] { return !server_.running() || is_ready(); }, kServerStart) || !is_ready())
    throw Failure("the API server did not start: " + server_.so_far().err);
}

Launch ApiServer::admin(const std::string& input) const {
  return {.env = {"KUBECONFIG=" + folder_ / "config",
                  fmt::format("PATH={}:{}:/usr/bin:/bin", source_path("build/kubernetes/bin"),
                              weir_path().substr(0, weir_path().rfind('/')))},
          .input = input};
}

Words ApiServer::command() const {
  const auto key = folder_ / "accounts.key";
  output_of({"openssl", "genrsa", "-out", key, "2048"});
  const auto identity = authority_.issue({kName, kAddress});
  return {program("kube-apiserver"),
          "--etcd-servers=http://127.0.0.1:2379",
          fmt::format("--bind-address={}", kAddress),
          "--secure-port=443",
          fmt::format("--advertise-address={}", kOwnAddress),
          "--tls-cert-file=" + identity.certificate,
          "--tls-private-key-file=" + identity.key,
          "--token-auth-file=" + folder_.write("tokens", "lab,lab,1,system:masters\n"),
          "--authorization-mode=RBAC",
          fmt::format("--service-account-issuer=https://{}", kName),
          "--service-account-key-file=" + key,
          "--service-account-signing-key-file=" + key,
          "--service-cluster-ip-range=10.96.0.0/16",
          "--allow-privileged",
          "--disable-admission-plugins=ServiceAccount"};
}

Outcome kubectl(const Words& words, const std::string& input) {
  return run(Words{program("kubectl")} + words, ApiServer::shared().admin(input));
}

Outcome dry_run(const Words& what, const std::string& input) {
  return kubectl(Words{"apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors"} + what,
                 input);
}

void make_restricted_namespace(const std::string& name) {
  const auto made = kubectl({"create", "-f", "-"},
                            fmt::format("apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {}\n"
                                        "  labels: {{pod-security.kubernetes.io/warn: restricted}}\n",
                                        name));
  if (made.code != 0) throw Failure(made.err);
}

}  // namespace weir::lab
