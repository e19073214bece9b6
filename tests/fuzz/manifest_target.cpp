// The Kubernetes manifests that weir inject reads.
#include <algorithm>

#include "app/inject/inject.hpp"
#include "app/inject/manifest.hpp"
#include "base/result.hpp"
#include "tests/fuzz/target.hpp"

namespace weir::fuzz {
namespace {

// libyaml quotes some plain text, such as a:b in brackets, but nothing that could be other than text.
bool keeps_meaning(const app::manifest::Node& read, const app::manifest::Node& again) {
  return read.kind == again.kind && read.key == again.key && read.text == again.text &&
         read.is_null() == again.is_null() && (!read.quoted || again.quoted) &&
         std::ranges::equal(read.children, again.children, keeps_meaning);
}

bool manifests(std::string_view input) {
  const app::InjectOptions options{.image = "weir", .trust = "trust", .ca = "ca", .run_as = "1000"};
  std::vector<app::manifest::Node> documents;
  std::string written, injected;
  try {
    documents = app::manifest::parse(input);
    written = app::manifest::write(documents);
    injected = app::inject(input, options).manifests;
  } catch (const Failure&) {
    if (written.empty()) return false;
  }
  require(std::ranges::equal(documents, app::manifest::parse(written), keeps_meaning),
          "a manifest keeps its values");
  if (injected.empty()) return false;
  require(app::inject(injected, options).manifests == injected, "injecting again changes nothing");
  return true;
}

}  // namespace

Target manifest_target() {
  return {"manifest",
          manifests,
          "app/inject/",
          {"apiVersion: batch/v1\nkind: Job\nmetadata: &m {name: a, labels: {on: 'true', b: }}\nspec:\n"
           "  template:\n    metadata: {<<: *m}\n    spec:\n      volumes: [{name: v, secret: {defaultMode: "
           "0755}}]\n"
           "      containers:\n      - name: a\n        args:\n        - >\n          b\n\n           c\n"
           "        - !!str 1\n---\nkind: Service\n",
           R"({"kind": "List", "items": [{"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [)"
           R"({"name": "a", "ports": [{"containerPort": 80}], "securityContext": {"runAsUser": 7}}]}}]})"}};
}

}  // namespace weir::fuzz
