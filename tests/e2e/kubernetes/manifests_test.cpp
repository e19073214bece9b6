// The manifests in packaging/kubernetes, on a real API server.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/e2e/kubernetes/api_server.hpp"

namespace weir::lab {
namespace {

std::string manifests(std::string_view name) {
  return source_path("packaging/kubernetes/").append(name);
}

TEST(Kubernetes, ThePlainManifestsAreWhatTheChartAndInjectMake) {
  for (const auto& [folder, file] :
       {std::pair{"gateway", "/gateway.yaml"}, {"sidecar", "/deployment.yaml"}}) {
    EXPECT_EQ(output_of({"sh", manifests("derive.sh"), folder}, ApiServer::shared().admin()),
              read_text(manifests(folder) + file))
        << "run ./dev manifests";
  }
}

TEST(Kubernetes, TheSidecarPassesAServerSideDryRun) {
  const auto outcome = dry_run({"-k", manifests("sidecar")});
  EXPECT_EQ(outcome.code, 0) << outcome;
  EXPECT_TRUE(outcome.mentions("deployment.apps/agent created (server dry run)")) << outcome;
  EXPECT_TRUE(kubectl({"kustomize", manifests("sidecar")}).mentions("'localhost/weir:latest'"))
      << "the admission policy names the image";
}

TEST(Kubernetes, TheGatewayPassesOneUnderTheRestrictedPodSecurityStandard) {
  make_restricted_namespace("strict");
  const auto outcome = dry_run({"-n", "strict", "-k", manifests("gateway")});
  EXPECT_EQ(outcome.code, 0) << outcome;
  for (const auto* kind :
       {"deployment", "service/", "networkpolicy", "horizontalpodautoscaler", "poddisruptionbudget"}) {
    EXPECT_TRUE(outcome.mentions(kind)) << kind;
  }
  EXPECT_TRUE(dry_run({"-n", "strict", "-k", manifests("sidecar")}).mentions("PodSecurity"))
      << "the control: NET_ADMIN";
}

TEST(Kubernetes, NoListenerIsBoundToOneAddressFamily) {
  for (const auto* name : {"sidecar", "gateway"}) {
    const auto built = kubectl({"kustomize", manifests(name)});
    EXPECT_TRUE(built.mentions("--metrics=:9464")) << built;
    EXPECT_FALSE(built.mentions("=0.0.0.0:") || built.mentions("=[::]:")) << built;
  }
}

TEST(Kubernetes, AMisspeltFieldWouldNotPass) {
  auto text = read_text(manifests("gateway/gateway.yaml"));
  ASSERT_EQ(dry_run({"-f", "-"}, text).code, 0);
  text.replace(text.find("readOnlyRoot"), 4, "reed");
  EXPECT_NE(dry_run({"-f", "-"}, text).code, 0);
}

TEST(Kubernetes, APodWhoseAgentCouldGetAroundTheCaptureIsNotAdmitted) {
  ASSERT_EQ(kubectl({"apply", "-f", manifests("sidecar/admission.yaml")}).code, 0);
  const auto pod =
      kubectl(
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
    return kubectl({"patch", "--local", "-f", "-", "--type=json", "-p", patch, "-o", "json"}, pod).out;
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
  const auto admitted = kubectl(
      {"create", "-f", "-"},
      changed("initContainers/1/volumeMounts/-", R"({"name":"token","mountPath":"/var/run/secrets/cloud"})"));
  ASSERT_EQ(admitted.code, 0) << admitted;
  EXPECT_TRUE(kubectl({"debug", "agent", "--image=agent", "--profile=general"}).mentions("neither 0"));

  const auto patch = [&](const std::string& text, const Words& flags = {}) {
    return kubectl(Words{"patch", "pod", "agent", "--dry-run=server", "-p", text} + flags);
  };
  for (const auto& flags : {Words{}, Words{"--subresource=status"}}) {
    EXPECT_TRUE(eventually([&] {
      return patch(R"({"metadata":{"labels":{"weir-sidecar":null}}})", flags).mentions("cannot be taken off");
    }));
    EXPECT_EQ(patch(R"({"metadata":{"labels":{"other":"label"}}})", flags).code, 0) << "the control";
  }
  EXPECT_TRUE(
      patch(R"({"spec":{"initContainers":[{"name":"weir","image":"agent"}]}})").mentions("the image"));

  const auto injected = output_of({weir_path(), "inject", "--image=weir", "--ca=a", "--secrets=b",
                                   "--trust=c", "--signing-key=d", "--run-as=1000", "--", "--label=team=ml"},
                                  {.input = "apiVersion: v1\nkind: Pod\nmetadata: {name: injected}\nspec:\n"
                                            "  initContainers: [{name: early, image: agent}]\n"
                                            "  containers: [{name: main, image: agent}]\n"});
  const auto passed = dry_run({"-f", "-"}, injected);
  EXPECT_EQ(passed.code, 0) << "what weir inject makes is admitted: " << passed;
}

}  // namespace
}  // namespace weir::lab
