// The Helm chart on a real API server, and its containers in the lab.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>

#include "base/text.hpp"
#include "tests/e2e/kubernetes/api_server.hpp"
#include "tests/lab/dns_server.hpp"
#include "tests/lab/origin.hpp"
#include "tests/lab/peers.hpp"

namespace weir::lab {
namespace {

std::string chart() {
  return source_path("packaging/helm/weir");
}

Outcome helm(const Words& words, const std::string& input = {}) {
  return run(Words{source_path("build/kubernetes/bin/helm")} + words, ApiServer::shared().admin(input));
}

Outcome render(const std::string& values) {
  return helm({"template", "gate", chart(), "-n", "gates", "--kube-version", "1.30.0", "-f", "-"}, values);
}

TEST(Chart, ItsVersionIsTheProjects) {
  const auto version = std::string(trim(run_weir({"--version"}).out)).substr(5);
  const auto shown = helm({"show", "chart", chart()});
  EXPECT_TRUE(shown.mentions("\nversion: " + version + "\n")) << shown;
  EXPECT_TRUE(render("policy: a").mentions("\"localhost/weir:" + version + '"'));
}

TEST(Chart, WithTheLeastAndTheMostValuesItMeetsTheRestrictedStandard) {
  make_restricted_namespace("gates");
  make_restricted_namespace("jobs");
  const std::string most = R"(
policy: a
files: {deny.txt: "0755"}
image: {digest: "sha256:0123456789012345678901234567890123456789012345678901234567890123", pullSecrets: [pull]}
caSecret: a
credentialsSecret: b
signingKeySecret: c
listenerSecret: d
store: {url: "redis://gate@store:6379/1", passwordSecret: e, prefix: "true"}
workloadIdentity: {enabled: true, addresses: [10.96.0.1]}
export: {enabled: true, format: ocsf, env: [{name: A, value: "1"}]}
autoscaling: {enabled: true}
disruptionBudget: {maxUnavailable: 25%}
networkPolicy: {clientNamespaces: [gates, jobs], metricsNamespace: ""}
clusterIP: 10.96.0.99
extraArgs: [--threads, "2"]
extraEnv: [{name: A, value: "no"}]
podAnnotations: {prometheus.io/scrape: "true"}
nodeSelector: {gates: "true"}
tolerations: [{operator: Exists}]
priorityClassName: high
)";
  ASSERT_EQ(kubectl({"config", "set-context", "--current", "--namespace=gates"}).code, 0);
  for (const auto& [values, objects] : {std::pair{std::string("policy: a"), 6}, {most, 9}}) {
    const auto linted = helm({"lint", "--strict", chart(), "--kube-version", "1.30.0", "-f", "-"}, values);
    EXPECT_EQ(linted.code, 0) << linted;
    const auto applied = dry_run({"-f", "-"}, render(values).out);
    EXPECT_EQ(applied.code, 0) << applied;
    EXPECT_EQ(std::ranges::count(applied.out, '\n'), objects) << applied;
  }
  EXPECT_EQ(kubectl({"config", "set-context", "--current", "--namespace=default"}).code, 0);
}

TEST(Chart, BadValuesAreRefusedWithTheirCure) {
  for (const auto& [values, words] :
       {std::pair{"replicas: 1", "--set-file policy="},
        {"{policy: a, replica: 3}", "replica"},
        {"{policy: a, export: {format: csv}}", "ocsf"},
        {"{policy: a, files: {policy.yaml: b}}", "policy.yaml"},
        {"{policy: a, store: {url: 'redis://:hunter2@store'}}", "store.passwordSecret"},
        {"{policy: a, store: {passwordSecret: b}}", "need store.url"},
        {"{policy: a, store: {url: 'rediss://store', caFile: b}}", "one of `files`"},
        {"{policy: a, workloadIdentity: {enabled: true}}", "kubectl get service kubernetes"}}) {
    const auto outcome = render(values);
    EXPECT_TRUE(outcome.code != 0 && outcome.mentions(words)) << values << ": " << outcome;
  }
}

// As docs/guides/deployment.md has it.
constexpr std::string_view kInstall = R"(set -e
kubectl create serviceaccount job
kubectl create serviceaccount stranger
kubectl create configmap kube-root-ca.crt --from-file=ca.crt="$0"
weir ca init
weir token keygen audit
kubectl create secret tls weir-ca --cert ca.pem --key ca.key
kubectl create secret generic weir-signing-key --from-file=audit.key
kubectl create secret generic weir-secrets --from-literal=api-key=made-up-key
kubectl create secret generic store --from-literal=password=made-up-password
kubectl create secret tls listener --cert "$2" --key "$3"
helm install fleet "$4" -f values.yaml --set-file policy=policy.yaml --set-file 'files.lab\.pem'="$1"
)";

constexpr std::string_view kFleetValues = R"(
caSecret: weir-ca
credentialsSecret: weir-secrets
signingKeySecret: weir-signing-key
listenerSecret: listener
store: {url: "rediss://10.0.0.7:6379", passwordSecret: store, caFile: lab.pem, prefix: fleet}
workloadIdentity: {enabled: true, addresses: [10.96.0.1]}
export: {enabled: true, to: "http://10.0.0.8:4318"}
labels: {team: ml}
)";

constexpr std::string_view kFleetPolicy = R"(tls: {trust: [lab.pem]}
clients:
  build:
    claims: {sub: "system:serviceaccount:default:job"}
    network: {allow: [api.example]}
    credentials:
      - {name: KEY, from: {file: /etc/weir-secrets/api-key}, for: [api.example], header: "X-Key: {}"}
)";

TEST(Chart, TheInstalledContainersDoAJobWithEveryPartInUse) {
  const auto& api = ApiServer::shared();
  const TempDir folder;
  const Authority authority;
  const auto& roots = authority.root().certificate;
  const auto identity = authority.issue({"api.example", "denied.example", "10.0.0.7", "10.255.0.1"});
  DnsServer dns;
  dns.add("*.example", "203.0.113.10");
  dns.add(ApiServer::kName, ApiServer::kAddress);
  const HttpOrigin origin("203.0.113.10:443", {}, identity);
  const HttpOrigin collector("10.0.0.8:4318", [](const Message&) { return response(200, "{}"); });
  Process store(peer("redis-server") + Words{"--bind", "10.0.0.7", "--port", "0", "--tls-port", "6379",
                                             "--tls-cert-file", identity.certificate, "--tls-key-file",
                                             identity.key, "--tls-auth-clients", "no", "--save", "",
                                             "--requirepass", "made-up-password"});
  store.await_output("Ready to accept");

  folder.write("values.yaml", kFleetValues);
  folder.write("policy.yaml", policy("", kFleetPolicy));
  auto in_folder = api.admin();
  in_folder.cwd = folder.path();
  output_of(
      shell(std::string(kInstall)) + Words{api.ca_file(), roots, identity.certificate, identity.key, chart()},
      in_folder);

  const auto start = [&](const std::string& pod, const std::string& container) {
    return Process({"python3", source_path("tests/e2e/kubernetes/container.py"), folder / pod, "default",
                    "fleet", container},
                   api.admin());
  };
  const auto is_ready = [] { return run({"curl", "-f", "http://10.255.0.1:9464/readyz"}).code == 0; };
  const auto stop = [](Process& container) {
    ::kill(descendants(container.pid()).at(0), SIGTERM);
    return container.wait();
  };
  const auto fetch = [&](const std::string& account, const std::string& host) {
    const auto token = kubectl({"create", "token", account, "--audience", "weir"}).out;
    return run({"curl", "-sS", "--cacert", folder / "ca.pem", "--proxy-cacert", roots, "-x",
                fmt::format("https://job:{}@10.255.0.1:3128", trim(token)), "https://" + host});
  };

  auto exporter = start("first", "export");
  ASSERT_TRUE(eventually([&] { return exists(folder / "first/export"); })) << exporter.so_far();
  auto gate = start("first", "weir");
  ASSERT_TRUE(eventually(is_ready)) << gate.so_far();
  const auto fetched = fetch("job", "api.example");
  ASSERT_EQ(fetched.out, HttpOrigin::kGreeting) << fetched << gate.so_far();
  EXPECT_TRUE(contains(origin.received(), "X-Key: made-up-key"));
  EXPECT_TRUE(fetch("job", "denied.example").mentions("403"));
  EXPECT_TRUE(fetch("stranger", "api.example").mentions("407"));
  output_of({weir_path(), "ctl", "--control", folder / "first/run/control.sock", "quarantine", "build"});
  EXPECT_EQ(stop(gate).code, 0);
  EXPECT_EQ(stop(exporter).code, 0);

  const Records log(folder / "first/log/audit.jsonl");
  const auto first =
      log.await({{"event", "start"}, {"pod", "fleet-0"}, {"namespace", "default"}, {"node", "node"}});
  EXPECT_EQ(first["labels"]["team"], "ml");
  const auto verified = run_weir({"log", "verify", log.path(), "--key", folder / "audit.pub"});
  EXPECT_EQ(verified.code, 0) << verified;
  for (const auto* part : {"fleet-0", "denied.example", "\"exit\""})
    EXPECT_TRUE(contains(collector.received(), part)) << part << exporter.so_far();

  // Its volumes are new, so only the store can tell it of the quarantine.
  auto replica = start("second", "weir");
  ASSERT_TRUE(eventually(is_ready)) << replica.so_far();
  EXPECT_TRUE(fetch("job", "api.example").mentions("403"));
  Records(folder / "second/log/audit.jsonl").await({{"reason", "quarantined"}});
  EXPECT_EQ(origin.requests().size(), 1U);
  EXPECT_EQ(stop(replica).code, 0);
}

}  // namespace
}  // namespace weir::lab
