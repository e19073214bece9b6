#include "app/inject/inject.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "app/inject/manifest.hpp"
#include "app/inject/obstacles.hpp"
#include "base/phrases.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "proxy/tls/system_roots.hpp"

namespace weir::app {
namespace {

using manifest::Node;

constexpr std::size_t kMaxWorkloads = 1000;

// With restartPolicy: Always, the gate starts before the pod's other containers and stops after them.
constexpr std::string_view kSidecar = R"(
- name: capture
  image:
  imagePullPolicy: IfNotPresent
  args: [netns, capture, --gate-uid, "61080"]
  securityContext:
    runAsUser: 0
    runAsNonRoot: false
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL], add: [NET_ADMIN]}
    seccompProfile: {type: RuntimeDefault}
  resources:
    requests: {cpu: 10m, memory: 16Mi}
    limits: {memory: 64Mi}
- name: weir
  image:
  imagePullPolicy: IfNotPresent
  restartPolicy: Always
  args:
    - serve
    - --capture
    - --policy=/etc/weir/policy.yaml
    - --metrics=:9464
    - --control=/run/weir/control.sock
    - --state=/run/weir/state
  env:
    - {name: WEIR_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
    - {name: WEIR_POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
    - {name: WEIR_NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
  ports:
    - {name: weir-metrics, containerPort: 9464}
  startupProbe:
    httpGet: {path: /readyz, port: 9464}
    periodSeconds: 1
    failureThreshold: 60
  livenessProbe:
    httpGet: {path: /healthz, port: 9464}
  securityContext:
    runAsUser: 61080
    runAsGroup: 61080
    runAsNonRoot: true
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
    seccompProfile: {type: RuntimeDefault}
  resources:
    requests: {cpu: 50m, memory: 32Mi}
    limits: {memory: 256Mi}
  volumeMounts:
    - {name: weir-policy, mountPath: /etc/weir, readOnly: true}
    - {name: weir-run, mountPath: /run/weir}
)";

// Not weir-*, because the workload mounts it.
constexpr std::string_view kTrustVolume = "trust-weir";
constexpr std::string_view kTrustBundle = "/etc/weir-trust/ca-bundle.pem";

struct GateSecret {
  std::optional<std::string> InjectOptions::* name;
  std::string_view volume, use;
};
constexpr std::array<GateSecret, 3> kGateSecrets = {{
    {&InjectOptions::ca, "weir-ca", "tls: {ca: {cert: /etc/weir-ca/tls.crt, key: /etc/weir-ca/tls.key}}"},
    {&InjectOptions::secrets, "weir-secrets", "from: {file: /etc/weir-secrets/KEY} in a credential"},
    {&InjectOptions::signing_key, "weir-signing-key",
     "audit: {signing_key: /etc/weir-signing-key/audit.key}"},
}};

struct WorkloadKind {
  std::string_view group, kind, path_to_pod;
};
constexpr std::array<WorkloadKind, 9> kWorkloadKinds = {{
    {"", "Pod", ""},
    {"", "PodTemplate", "template"},
    {"", "ReplicationController", "spec.template"},
    {"apps", "Deployment", "spec.template"},
    {"apps", "ReplicaSet", "spec.template"},
    {"apps", "StatefulSet", "spec.template"},
    {"apps", "DaemonSet", "spec.template"},
    {"batch", "Job", "spec.template"},
    {"batch", "CronJob", "spec.jobTemplate.spec.template"},
}};

Node snippet(std::string_view yaml) {
  return manifest::parse(fmt::format("value: {}", yaml)).front()["value"];
}

void append(Node& map, std::string_view list, std::string_view yaml) {
  map.at(list).edit_items().push_back(snippet(yaml));
}

template <class Predicate>
void erase_items(Node& map, std::string_view list, Predicate is_unwanted) {
  if (!map[list].is_null()) std::erase_if(map.at(list).edit_items(), is_unwanted);
}

template <class Action>
void for_each_container(Node& spec, Action action) {
  for (const auto* list : kContainerLists) {
    if (!spec[list].is_null()) std::ranges::for_each(spec.at(list).edit_items(), action);
  }
}

bool has_named(const Node& list, std::string_view name) {
  return std::ranges::any_of(list.items(), [&](const Node& item) { return item["name"].text == name; });
}

bool lists_containers(const Node& node) {
  return (node.key == "containers" && node.kind == Node::Kind::list) ||
         std::ranges::any_of(node.children, lists_containers);
}

void remove_sidecar(Node& spec) {
  erase_items(spec, "initContainers", [](const Node& container) {
    const auto& words = container["args"].items();
    const auto is = [&](std::string_view name, std::string_view first, std::string_view second) {
      return container["name"].text == name && words.size() > 1 && words[0].text == first &&
             words[1].text == second;
    };
    return is("capture", "netns", "capture") || is("weir", "serve", "--capture");
  });
  erase_items(spec, "volumes", [](const Node& volume) {
    const auto& name = volume["name"].text;
    return name == "weir-policy" || name == "weir-run" || name == kTrustVolume ||
           std::ranges::count(kGateSecrets, name, &GateSecret::volume) > 0;
  });
  for_each_container(spec, [](Node& container) {
    erase_items(container, "volumeMounts",
                [](const Node& mount) { return mount["name"].text == kTrustVolume; });
    erase_items(container, "env",
                [](const Node& variable) { return variable["value"].text == kTrustBundle; });
  });
}

void check_options(const InjectOptions& options) {
  // These go into YAML as they are.
  for (const auto& name : {options.policy, options.trust, options.ca, options.secrets, options.signing_key}) {
    if (name &&
        (name->empty() || name->find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") != npos)) {
      throw Failure(
          fmt::format("\"{}\" is not the name of a ConfigMap or a Secret; make one from your file with "
                      "kubectl create, and give its name",
                      excerpt(*name)));
    }
  }
  if (options.image.value_or("").empty()) throw Failure("--image takes weir's image, such as localhost/weir");
  if (options.run_as && !is_captured_user(*options.run_as))
    throw Failure("--run-as takes the number of a user other than 0 and the gate's 61080, such as 1000");
  if (!options.serve_flags.empty() && !options.serve_flags.front().starts_with('-'))
    throw Failure("weir inject reads standard input, and only flags of weir serve may follow --; use < FILE");
}

class Injector {
 public:
  explicit Injector(const InjectOptions& options) : options_(options) {}

  Injected run(std::vector<Node> documents) {
    for (auto& document : documents) visit(document);
    if (!refusals_.empty()) throw Failure("the sidecar would not hold, so nothing was written:" + refusals_);
    if (workloads_ == 0)
      throw Failure("there is no workload on standard input, such as a Deployment or a Job");
    for (const auto& secret : kGateSecrets) {
      if (const auto& name = options_.*secret.name)
        notes_.push_back(fmt::format("to use the Secret {}, the policy needs {}", *name, secret.use));
    }
    if (options_.ca && !options_.trust)
      notes_.emplace_back("the workload must trust the CA; unless its image does, add --trust");
    return {manifest::write(documents), std::move(notes_)};
  }

 private:
  void visit(Node& object) {
    if (object["items"].kind == Node::Kind::list) {
      for (auto& item : object.at("items").children) visit(item);
      if (object["kind"].text.ends_with("List")) return;
    }
    const auto& name = object["metadata"][object["metadata"]["name"].is_null() ? "generateName" : "name"];
    const auto title = excerpt(object["kind"].text) + (name.is_null() ? "" : " " + excerpt(name.text));
    if (object["metadata"]["annotations"]["weir-inject"].text == "false") {
      ++workloads_;
      notes_.push_back(title + " is left as it is, because of its annotation weir-inject");
      return;
    }
    const auto& version = object["apiVersion"].text;
    const auto group = version.substr(0, version.find('/') == npos ? 0 : version.find('/'));
    const auto* known = std::ranges::find_if(kWorkloadKinds, [&](const WorkloadKind& row) {
      return row.group == group && row.kind == object["kind"].text;
    });
    if (known != kWorkloadKinds.end()) {
      auto* pod = &object;
      for (const auto key : split(known->path_to_pod, '.')) pod = key.empty() ? pod : &pod->at(key);
      inject_into(*pod, title);
    } else if (lists_containers(object)) {
      refusals_ += fmt::format(
          "\n{}, line {}: it has containers, but weir does not know this apiVersion and kind; inject its "
          "template as a Pod, or let it pass with the annotation weir-inject: \"false\"",
          title, object.line);
    }
  }

  void inject_into(Node& pod, const std::string& title) {
    if (++workloads_ > kMaxWorkloads)
      pod.fail(fmt::format("more than {} workloads; inject them in several parts", kMaxWorkloads));
    // It subjects the pod to the admission policy.
    pod.at("metadata").at("labels").set("weir-sidecar", Node::string("true"));
    auto& spec = pod.at("spec");
    remove_sidecar(spec);
    for (const auto& obstacle : obstacles_to_sidecar(spec, options_))
      refusals_ += fmt::format("\n{}, {}", title, obstacle);
    const bool pod_has_user = !spec["securityContext"]["runAsUser"].is_null();
    for_each_container(spec, [&](Node& container) {
      const auto whose = fmt::format("{}, container {}", title, excerpt(container["name"].text));
      harden(container.at("securityContext"), pod_has_user, whose);
      if (options_.trust) add_trust(container, whose);
    });
    // Otherwise each name is first tried under every search domain, and each try is a denial.
    if (!has_named(spec["dnsConfig"]["options"], "ndots"))
      append(spec.at("dnsConfig"), "options", R"({name: ndots, value: "1"})");
    add_sidecar(spec);
  }

  void harden(Node& security, bool pod_has_user, const std::string& whose) {
    std::string changes;
    if (!pod_has_user && security["runAsUser"].is_null() && options_.run_as) {
      security.set("runAsUser", {.text = *options_.run_as});
      changes += ", runAsUser: " + *options_.run_as;
    }
    if (security["allowPrivilegeEscalation"].is_null()) {
      security.set("allowPrivilegeEscalation", {.text = "false"});
      changes += ", allowPrivilegeEscalation: false";
    }
    if (std::ranges::count(security["capabilities"]["drop"].items(), "ALL", &Node::text) == 0) {
      security.at("capabilities").set("drop", snippet("[ALL]"));
      changes += ", capabilities.drop: [ALL]";
    }
    if (!changes.empty()) notes_.push_back(fmt::format("{}: set {}", whose, changes.substr(2)));
  }

  void add_trust(Node& container, const std::string& whose) {
    append(container, "volumeMounts",
           fmt::format("{{name: {}, mountPath: /etc/weir-trust, readOnly: true}}", kTrustVolume));
    const auto point = [&](std::string_view name) {
      // rclone does not start with this one set, and AWS's own tools heed the others.
      if (name == "AWS_CA_BUNDLE") return;
      if (has_named(container["env"], name)) {
        notes_.push_back(fmt::format("{}: it keeps its own {}, which must hold the gate's CA", whose, name));
      } else {
        append(container, "env", fmt::format("{{name: {}, value: {}}}", name, kTrustBundle));
      }
    };
    std::ranges::for_each(proxy::kBundleVariables, point);
    point(proxy::kNodeVariable);
  }

  void add_sidecar(Node& spec) const {
    auto own = snippet(kSidecar).children;
    for (auto& container : own) container.set("image", Node::string(options_.image.value_or("")));
    auto& gate = own.back();
    for (const auto& word : options_.serve_flags) gate.at("args").children.push_back(Node::string(word));
    append(spec, "volumes",
           fmt::format(R"({{name: weir-policy, configMap: {{name: "{}"}}}})",
                       options_.policy.value_or("weir-sidecar")));
    append(spec, "volumes", "{name: weir-run, emptyDir: {}}");
    for (const auto& secret : kGateSecrets) {
      const auto& name = options_.*secret.name;
      if (!name) continue;
      append(spec, "volumes",
             fmt::format(R"({{name: {}, secret: {{secretName: "{}"}}}})", secret.volume, *name));
      append(gate, "volumeMounts",
             fmt::format("{{name: {0}, mountPath: /etc/{0}, readOnly: true}}", secret.volume));
    }
    if (options_.trust) {
      append(spec, "volumes",
             fmt::format(R"({{name: {0}, configMap: {{name: "{1}", items: [{{key: {2}, path: {2}}}]}}}})",
                         kTrustVolume, *options_.trust, "ca-bundle.pem"));
    }
    auto& first = spec.at("initContainers");
    first.flow = false;
    auto& containers = first.edit_items();
    containers.insert(containers.begin(), own.begin(), own.end());
  }

  const InjectOptions& options_;
  std::size_t workloads_ = 0;
  std::string refusals_;
  std::vector<std::string> notes_;
};

}  // namespace

Injected inject(std::string_view manifests, const InjectOptions& options) {
  check_options(options);
  return Injector(options).run(manifest::parse(manifests));
}

}  // namespace weir::app
