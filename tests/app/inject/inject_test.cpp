#include "app/inject/inject.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "app/inject/manifest.hpp"
#include "base/result.hpp"
#include "tests/lab/files.hpp"

namespace weir::app {
namespace {

using lab::contains;

InjectOptions every_option() {
  return {.image = "weir",
          .trust = "roots",
          .ca = "ca",
          .secrets = "keys",
          .signing_key = "signer",
          .run_as = "1000",
          .serve_flags = {"--label", "a=1"}};
}

std::string pod_with(std::string_view in_spec, std::string_view in_container = {}) {
  return fmt::format(
      "apiVersion: v1\nkind: Pod\nmetadata: {{name: job}}\nspec:\n  containers:\n"
      "    - name: main\n      {}\n  {}\n",
      in_container, in_spec);
}

std::string refusal_of(const std::string& text, const InjectOptions& options = every_option()) try {
  inject(text, options);
  return "";
} catch (const Failure& failure) {
  return failure.what();
}

TEST(Inject, WhatWouldDefeatTheSidecarIsRefusedWithItsLineAndCure) {
  ASSERT_EQ(refusal_of(pod_with("hostNetwork: false", "envFrom: [{secretRef: {name: own}}]")), "");
  const std::vector<std::pair<std::string, std::string>> in_spec = {
      {"hostNetwork: true", "whole node; set it to false"},
      {"hostNetwork: Y", "whole node"},
      {"<<: {hostNetwork: true}", "whole node"},
      {"hostPID: on", "node's processes"},
      {"hostIPC: true", "shares /dev/shm"},
      {"os: {name: windows}", "needs Linux"},
      {"securityContext: {runAsUser: 0}", "such as 1000"},
      {"initContainers: [{name: weir}]", "rename this container"},
      {"initContainers: [{name: a, securityContext: {privileged: true}}]", "remove the firewall rules"},
      {"ephemeralContainers: [{name: a, securityContext: {runAsUser: 0}}]", "runAsUser 0"},
      {"volumes: [{name: a, hostPath: {path: /run}}]", "another kind of volume"},
      {"volumes: [{name: a, secret: {secretName: ca}}]", "use --trust"},
      {"volumes: [{name: a, projected: {sources: [{secret: {name: signer}}]}}]", "Secret signer"}};
  const std::vector<std::pair<std::string, std::string>> in_container = {
      {"securityContext: {runAsUser: 61080}", "the gate's 61080"},
      {"securityContext: {runAsUser: 0167230}", "decimal number"},
      {"securityContext: {runAsUser: 6.108e4}", "decimal number"},
      {"securityContext: {allowPrivilegeEscalation: true}", "setuid"},
      {"securityContext: {capabilities: {add: [NET_ADMIN]}}", "remove NET_ADMIN"},
      {"volumeMounts: [{name: weir-run, mountPath: /a}]", "the gate's alone"},
      {"ports: [{containerPort: 9464}]", "port 9464"},
      {"env: [{name: A, valueFrom: {secretKeyRef: {name: keys, key: a}}}]", "Secret keys"},
      {"envFrom: [{secretRef: {name: keys}}]", "Secret keys"}};
  for (const auto& [text, words] : in_spec) {
    const auto said = refusal_of(pod_with(text));
    EXPECT_TRUE(contains(said, "Pod job, line 8: ") && contains(said, words)) << text << ": " << said;
  }
  for (const auto& [text, words] : in_container) {
    const auto said = refusal_of(pod_with("", text));
    EXPECT_TRUE(contains(said, "Pod job, line 7: ") && contains(said, words)) << text << ": " << said;
  }
}

TEST(Inject, AContainerNeedsAUserAndIsToldWhatWasTakenFromIt) {
  EXPECT_TRUE(contains(refusal_of(pod_with(""), {.image = "weir"}), "--run-as 1000"));
  const auto injected = inject(pod_with("securityContext: {runAsUser: 7}"), {.image = "weir", .run_as = "8"});
  EXPECT_FALSE(contains(injected.manifests, "runAsUser: 8"));
  EXPECT_EQ(injected.notes, std::vector<std::string>{"Pod job, container main: set allowPrivilegeEscalation: "
                                                     "false, capabilities.drop: [ALL]"});
}

TEST(Inject, InjectingAgainReplacesTheSidecar) {
  const auto once =
      inject(pod_with("initContainers: [{name: early, args: [--listen=:80]}]"), every_option()).manifests;
  EXPECT_EQ(inject(once, every_option()).manifests, once);
  const auto other = inject(once, {.image = "newer"}).manifests;
  for (const auto* gone : {"weir-ca", "trust", "--label", "image: 'weir'"}) {
    EXPECT_TRUE(contains(once, gone)) << gone;
    EXPECT_FALSE(contains(other, gone)) << gone;
  }
  const auto documents = manifest::parse(other);
  std::string order;
  for (const auto& container : documents[0]["spec"]["initContainers"].items())
    order += container["name"].text + " ";
  EXPECT_EQ(order, "capture weir early ");
}

TEST(Inject, NoPodPassesWithoutTheSidecarUnlessItIsMarked) {
  const std::string rest = "\nspec: {tasks: [{template: {spec: {containers: [{name: a}]}}}]}\n";
  const std::string other = "apiVersion: batch.example/v1\nkind: Job\n";
  EXPECT_TRUE(contains(refusal_of(pod_with("") + "---\n" + other + rest), "weir-inject: \"false\""));
  const auto marked =
      inject(other + "metadata: {annotations: {weir-inject: 'false'}}" + rest, {.image = "weir"});
  EXPECT_FALSE(contains(marked.manifests, "capture"));
  EXPECT_EQ(marked.notes.size(), 1U);
  for (const auto* text : {"", "kind: Service\n"}) EXPECT_TRUE(contains(refusal_of(text), "no workload"));
}

TEST(Inject, BadInputIsNamed) {
  EXPECT_TRUE(contains(refusal_of("a: 1\nb: [\n"), "not valid YAML"));
  EXPECT_TRUE(contains(refusal_of("a: 1\nb: {{ .Values.b }}\n"), "line 2: a key must be"));
  EXPECT_TRUE(contains(refusal_of("a: &a [*a]"), "no anchor"));
  EXPECT_TRUE(contains(refusal_of(pod_with("!!binary aG9zdE5ldHdvcms=: true")), "without the tag"));
  EXPECT_TRUE(contains(refusal_of(pod_with("volumes: none")), "line 8: volumes must be a list"));
  EXPECT_TRUE(contains(refusal_of("apiVersion: apps/v1\nkind: Deployment\n"), "has no containers"));
  EXPECT_TRUE(
      contains(refusal_of("{apiVersion: v1, kind: Pod, metadata: {generateName: a-}}"), "Pod a-, line 1"));
  EXPECT_TRUE(contains(refusal_of(pod_with(""), {.image = "weir", .ca = "keys/ca.pem"}), "give its name"));
  EXPECT_TRUE(contains(refusal_of(pod_with(""), {.image = "weir", .run_as = "61080"}), "--run-as takes"));
  EXPECT_TRUE(contains(refusal_of(pod_with(""), {.image = "weir", .serve_flags = {"job.yaml"}}), "< FILE"));
}

TEST(Inject, AliasesCannotMakeAManifestHuge) {
  const auto doubled = [](const std::string& first, int times) {
    auto text = pod_with("") + "a0: &a0 " + first + "\n";
    for (int n = 0; n < times; ++n) text += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", n + 1, n);
    return refusal_of(text);
  };
  EXPECT_EQ(doubled("a", 8), "");
  EXPECT_TRUE(contains(doubled("a", 16), "too large"));
  EXPECT_TRUE(contains(doubled(std::string(1 << 16, 'a'), 8), "too large"));
}

TEST(Inject, AManifestsNestingIsBounded) {
  const auto nested = [](std::size_t depth) {
    return refusal_of(pod_with("") + "a: " + std::string(depth, '[') + std::string(depth, ']'));
  };
  EXPECT_EQ(nested(100), "");
  EXPECT_TRUE(contains(nested(101), "nested more than 100"));
}

TEST(Inject, TheNumberOfWorkloadsIsBounded) {
  std::string text;
  for (int n = 0; n < 1001; ++n) text += "---\n" + pod_with("");
  EXPECT_TRUE(
      contains(refusal_of(text, {.image = "weir", .run_as = "7"}), "line 9002: more than 1000 workloads"));
}

}  // namespace
}  // namespace weir::app
