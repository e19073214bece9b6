// The manifests against a real kube-apiserver and etcd on the lab's loopback. There is no node.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "base/result.hpp"
#include "tests/lab/weir.hpp"

namespace weir::lab {
namespace {

constexpr Duration kServerLife = std::chrono::minutes(10);
constexpr Duration kServerStart = std::chrono::minutes(2);

std::string program(std::string_view name) {
  return source_path("build/kubernetes/bin/").append(name);
}

std::string manifests(std::string_view name) {
  return source_path("packaging/kubernetes/").append(name);
}

class ApiServer {
 public:
  ApiServer()
      : etcd_({program("etcd"), "--data-dir", folder_ / "etcd", "--log-level", "error"},
              {.limit = kServerLife}),
        server_(command(), {.limit = kServerLife}) {
    const auto is_ready = [&] {
      return kubectl({"get", "--raw", "/readyz"}).code == 0 &&
             kubectl({"get", "namespace", "default"}).code == 0;
    };
    if (!eventually([&] { return !server_.running() || is_ready(); }, kServerStart) || !server_.running()) {
      throw Failure("the API server did not start: " + server_.so_far().err);
    }
  }

  Outcome kubectl(const Words& words, const std::string& input = {}) const {
    return run(Words{program("kubectl"), "--server", "https://127.0.0.1:6443", "--token", "lab",
                     "--certificate-authority", folder_ / "apiserver.crt"} +
                   words,
               {.input = input});
  }

 private:
  Words command() const {
    const auto key = folder_ / "accounts.key";
    output_of({"openssl", "genrsa", "-out", key, "2048"});
    return {program("kube-apiserver"),
            "--etcd-servers=http://127.0.0.1:2379",
            "--bind-address=127.0.0.1",
            "--advertise-address=" + std::string(kOwnAddress),
            "--cert-dir=" + folder_.path(),
            "--token-auth-file=" + folder_.write("tokens", "lab,lab,1,system:masters\n"),
            "--service-account-issuer=lab",
            "--service-account-key-file=" + key,
            "--service-account-signing-key-file=" + key,
            "--service-cluster-ip-range=10.96.0.0/16",
            "--allow-privileged",
            "--disable-admission-plugins=ServiceAccount"};
  }

  TempDir folder_;
  Process etcd_, server_;
};

class Kubernetes : public testing::Test {
 protected:
  static void SetUpTestSuite() { api().emplace(); }
  static void TearDownTestSuite() { api().reset(); }
  static std::optional<ApiServer>& api() {
    static std::optional<ApiServer> server;
    return server;
  }

  static Outcome dry_run(const Words& what, const std::string& input = {}) {
    return api()->kubectl(
        Words{"apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors"} + what, input);
  }
};

TEST_F(Kubernetes, TheSidecarPassesAServerSideDryRun) {
  const auto outcome = dry_run({"-k", manifests("sidecar")});
  EXPECT_EQ(outcome.code, 0) << outcome;
  EXPECT_TRUE(outcome.mentions("deployment.apps/agent created (server dry run)")) << outcome;
  EXPECT_TRUE(api()->kubectl({"kustomize", manifests("sidecar")}).mentions("'localhost/weir:latest'"))
      << "the admission policy names the image";
}

TEST_F(Kubernetes, TheGatewayPassesOneUnderTheRestrictedPodSecurityStandard) {
  api()->kubectl({"create", "namespace", "strict"});
  ASSERT_EQ(
      api()->kubectl({"label", "namespace", "strict", "pod-security.kubernetes.io/warn=restricted"}).code, 0);
  const auto outcome = dry_run({"-n", "strict", "-k", manifests("gateway")});
  EXPECT_EQ(outcome.code, 0) << outcome;
  for (const auto* kind :
       {"deployment", "service/", "networkpolicy", "horizontalpodautoscaler", "poddisruptionbudget"}) {
    EXPECT_TRUE(outcome.mentions(kind)) << kind;
  }
  EXPECT_TRUE(dry_run({"-n", "strict", "-k", manifests("sidecar")}).mentions("PodSecurity"))
      << "the control: NET_ADMIN";
}

TEST_F(Kubernetes, NoListenerIsBoundToOneAddressFamily) {
  for (const auto* name : {"sidecar", "gateway"}) {
    const auto built = api()->kubectl({"kustomize", manifests(name)});
    EXPECT_TRUE(built.mentions("--metrics=:9464")) << built;
    EXPECT_FALSE(built.mentions("=0.0.0.0:") || built.mentions("=[::]:")) << built;
  }
}

TEST_F(Kubernetes, AMisspeltFieldWouldNotPass) {
  auto text = read_text(manifests("gateway/deployment.yaml"));
  text.replace(text.find("readOnlyRoot"), 4, "reed");
  EXPECT_NE(dry_run({"-f", "-"}, text).code, 0);
}

TEST_F(Kubernetes, APodWhoseAgentCouldGetAroundTheCaptureIsNotAdmitted) {
  ASSERT_EQ(api()->kubectl({"apply", "-f", manifests("sidecar/admission.yaml")}).code, 0);
  const auto pod =
      api()
          ->kubectl(
              {"create", "--dry-run=client", "-f", manifests("sidecar/deployment.yaml"), "-o",
               R"(jsonpath={"{"}"apiVersion":"v1","kind":"Pod","metadata":{.spec.template.metadata},"spec":{.spec.template.spec}{"}"})"})
          .out;
  const auto changed = [&](std::string_view path, std::string_view value) {
    const auto patch =
        fmt::format(R"([{{"op":"add","path":"/metadata/name","value":"agent"}},)"
                    R"({{"op":"add","path":"/spec/serviceAccountName","value":"default"}},)"
                    R"({{"op":"add","path":"/spec/volumes/-","value":{{"name":"shared","emptyDir":{{}}}}}},)"
                    R"({{"op":"add","path":"/spec/volumes/-","value":{{"name":"token","projected":)"
                    R"({{"sources":[{{"serviceAccountToken":{{"path":"token"}}}}]}}}}}},)"
                    R"({{"op":"add","path":"/spec/{}","value":{}}}])",
                    path, value);
    return api()->kubectl({"patch", "--local", "-f", "-", "--type=json", "-p", patch, "-o", "json"}, pod).out;
  };
  struct Case {
    std::string_view path, value, words;
  };
  const std::vector<Case> cases = {
      {"containers/0/securityContext/runAsUser", "0", "neither 0"},
      {"containers/0/securityContext/runAsUser", "61080", "neither 0"},
      {"containers/0/securityContext/runAsUser", "null", "neither 0"},
      {"containers/0/securityContext/allowPrivilegeEscalation", "null", "allowPrivilegeEscalation"},
      {"containers/0/securityContext/capabilities/add", R"(["NET_RAW"])", "drop ALL"},
      {"containers/0/securityContext/capabilities", "null", "drop ALL"},
      {"containers/0/volumeMounts", R"([{"name":"weir-run","mountPath":"/run"}])", "the gate's alone"},
      {"initContainers/0", R"({"name":"early","image":"agent"})", "first two"},
      {"initContainers/0/args/3", R"("1000")", "first two"},
      {"initContainers/0/command", R"(["true"])", "no command"},
      {"initContainers/1/command", R"(["sh"])", "no command"},
      {"initContainers/1/lifecycle", R"({"postStart":{"exec":{"command":["weir"]}}})", "no command"},
      {"initContainers/1/readinessProbe", R"({"exec":{"command":["weir"]}})", "no command"},
      {"initContainers/0/image", R"("agent")", "the image"},
      {"initContainers/1/image", R"("agent")", "the image"},
      {"initContainers/0/volumeMounts", R"([{"name":"weir-run","mountPath":"/usr/bin"}])",
       "covers the program"},
      {"initContainers/1/volumeMounts/0/name", R"("shared")", "only volumes named"},
      {"initContainers/1/volumeMounts/-", R"({"name":"shared","mountPath":"/var/run/secrets/cloud"})",
       "only volumes named"},
      {"initContainers/0/restartPolicy", R"("Always")", "finish first"},
      {"initContainers/1/args/0", R"("run")", "serve --capture"},
      {"initContainers/1/securityContext/runAsUser", "0", "serve --capture"},
      {"initContainers/-", R"({"name":"late","image":"agent"})", "neither 0"},
      {"hostNetwork", "true", "the node's"}};
  // The server takes a moment to put a new policy in force.
  eventually([&] { return dry_run({"-f", "-"}, changed("hostPID", "true")).code != 0; });
  for (const auto& [path, value, words] : cases) {
    const auto refused = dry_run({"-f", "-"}, changed(path, value));
    EXPECT_TRUE(refused.code != 0 && refused.mentions(words)) << path << " " << value << ": " << refused;
  }
  const auto admitted = api()->kubectl(
      {"create", "-f", "-"},
      changed("initContainers/1/volumeMounts/-", R"({"name":"token","mountPath":"/var/run/secrets/cloud"})"));
  ASSERT_EQ(admitted.code, 0) << admitted;
  EXPECT_TRUE(api()->kubectl({"debug", "agent", "--image=agent", "--profile=general"}).mentions("neither 0"));

  const auto patch = [&](const std::string& text, const Words& flags = {}) {
    return api()->kubectl(Words{"patch", "pod", "agent", "--dry-run=server", "-p", text} + flags);
  };
  for (const auto& flags : {Words{}, Words{"--subresource=status"}}) {
    EXPECT_TRUE(eventually([&] {
      return patch(R"({"metadata":{"labels":{"weir-sidecar":null}}})", flags).mentions("cannot be taken off");
    }));
    EXPECT_EQ(patch(R"({"metadata":{"labels":{"other":"label"}}})", flags).code, 0) << "the control";
  }
  EXPECT_TRUE(
      patch(R"({"spec":{"initContainers":[{"name":"weir","image":"agent"}]}})").mentions("the image"));
}

}  // namespace
}  // namespace weir::lab
