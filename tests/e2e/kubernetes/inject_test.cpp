// What weir inject prints, as kubectl and a real API server read it.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/e2e/kubernetes/api_server.hpp"

namespace weir::lab {
namespace {

std::string with_sidecar(const std::string& manifests) {
  return output_of({weir_path(), "inject", "--image", "weir", "--run-as", "1000"}, {.input = manifests});
}

TEST(Injection, EachKindOfWorkloadGetsTheSidecarOnce) {
  const auto pod = [](std::string_view restart) {
    return fmt::format(
        "metadata: {{name: a, labels: {{a: b}}}}, "
        "spec: {{restartPolicy: {}, containers: [{{name: main, image: agent}}]}}",
        restart);
  };
  const auto object = [](std::string_view version, std::string_view kind, const std::string& spec) {
    return fmt::format("{{apiVersion: {}, kind: {}, metadata: {{name: a}}, spec: {{{}}}}}", version, kind,
                       spec);
  };
  const auto once = "template: {" + pod("Never") + "}";
  auto text = fmt::format(
      "---\n---\napiVersion: v1\nkind: List\nitems:\n- {{apiVersion: v1, kind: Pod, {}}}\n- {}\n- {}\n",
      pod("Never"), object("batch/v1", "Job", once),
      object("batch/v1", "CronJob", "schedule: '@daily', jobTemplate: {spec: {" + once + "}}"));
  for (const auto* kind : {"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"}) {
    text += "---\n" +
            object("apps/v1", kind, "selector: {matchLabels: {a: b}}, template: {" + pod("Always") + "}") +
            "\n";
  }
  text += "---\n" + object("v1", "ReplicationController", "template: {" + pod("Always") + "}") + "\n";
  text += "---\n{apiVersion: v1, kind: PodTemplate, metadata: {name: a}, " + once + "}\n";
  text += "---\n" + object("v1", "Service", "ports: [{port: 80}]") + "\n";
  const auto injected = with_sidecar(text);
  EXPECT_EQ(with_sidecar(injected), injected);

  make_restricted_namespace("injected");
  const auto made = kubectl({"create", "-n", "injected", "--dry-run=server", "--validate=strict", "-f", "-",
                             "-o", "jsonpath={.kind}:{..initContainers[*].name},"},
                            injected);
  EXPECT_EQ(made.out,
            "Pod:capture weir,Job:capture weir,CronJob:capture weir,Deployment:capture weir,"
            "StatefulSet:capture weir,DaemonSet:capture weir,ReplicaSet:capture weir,"
            "ReplicationController:capture weir,PodTemplate:capture weir,Service:,")
      << made;
  EXPECT_TRUE(made.mentions("NET_ADMIN")) << "the sidecar needs the privileged level";
}

TEST(Injection, KubectlReadsEveryValueAsItDidBefore) {
  const std::string yaml = R"(apiVersion: example.com/v1
kind: Values
metadata: {name: a, annotations: {weir-inject: "false"}}
quoted: ["true", '0755', "1e3", "null", "~", "", 'no', "y", "0x1F", "2001-01-01", "<<", "a: b", " a ", "\t\u00a0\e"]
plain: [true, 0755, 1e3, null, ~, no, y, 0x1F, 1_000, 12:30, 2001-01-01T10:00:00Z, 1.10, -.5, é😀, 9007199254740993]
tagged: [!!str 1, !!int "2", !!float 3, !!str , !!null ""]
empty: {a: , b: [], c: {}}
nothing:
keys: {"true": a, 1: b, "0755": c, off: d, "<<": e}
base: &base {a: 1, b: 2}
merged: [{<<: *base, a: 3}, {a: 3, <<: *base}, {<<: [{a: 4}, *base]}]
twice: {a: 1, a: 2}
digits: |-
  123
kept: |+
   a

folded: >
  a
  b

    c
wrapped: a
  b

  c
)";
  const std::string json =
      R"({"apiVersion": "v1", "kind": "A", "metadata": {"name": "a", "annotations": {"weir-inject": "false"}},)"
      R"( "on": ["true", true, "1", 1, null, "a\nb\n", "\/"]})";
  const auto as_read = [](const std::string& text) {
    const auto outcome = kubectl({"label", "--local", "-f", "-", "-o", "json", "a=b"}, text);
    EXPECT_EQ(outcome.code, 0) << outcome;
    return outcome.out;
  };
  for (const auto& text : {yaml, json}) EXPECT_EQ(as_read(with_sidecar(text)), as_read(text));
}

TEST(Injection, ARefusalPrintsNoManifest) {
  const auto outcome = run_weir({"inject", "--image", "weir"},
                                {.input = "kind: Service\n---\napiVersion: v1\nkind: Pod\n"
                                          "spec: {hostNetwork: true, containers: [{name: a}]}\n"});
  EXPECT_EQ(outcome.code, 2);
  EXPECT_EQ(outcome.out, "");
  EXPECT_TRUE(outcome.mentions("line 5: hostNetwork") && outcome.mentions("--run-as")) << outcome;
}

}  // namespace
}  // namespace weir::lab
