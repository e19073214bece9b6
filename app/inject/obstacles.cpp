#include "app/inject/obstacles.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/phrases.hpp"
#include "base/text.hpp"

namespace weir::app {
namespace {

using manifest::Node;

constexpr std::array<std::string_view, 4> kSidecarPorts = {"3128", "9464", "61053", "61081"};

// YAML has many words for true, so whatever is not plainly false counts.
bool is_on(const Node& flag) {
  const auto word = ascii_lower(flag.text);
  return !flag.is_null() && word != "false" && word != "no" && word != "off" && word != "n";
}

class PodCheck {
 public:
  PodCheck(const Node& spec, const InjectOptions& options) : spec_(spec), options_(options) {}

  std::vector<std::string> run() {
    refuse_if_on(spec_["hostNetwork"], "would put the sidecar's firewall rules on the whole node");
    refuse_if_on(spec_["hostPID"], "lets the pod reach the node's processes, which are not captured");
    refuse_if_on(spec_["hostIPC"], "shares /dev/shm with the node's processes, which are not captured");
    if (const auto& system = spec_["os"]["name"]; system.text == "windows")
      refuse(system, "the sidecar needs Linux; run this workload behind a shared gateway");
    for (const auto& volume : spec_["volumes"].items()) check_volume(volume);
    if (spec_["containers"].items().empty())
      refuse(spec_, "the pod has no containers; give the whole manifest");
    for (const auto* list : kContainerLists) {
      for (const auto& container : spec_[list].items()) check_container(container);
    }
    return std::move(found_);
  }

 private:
  void refuse(const Node& where, std::string_view why) {
    found_.push_back(fmt::format("line {}: {}", where.line, why));
  }

  void refuse_if_on(const Node& flag, std::string_view effect) {
    if (is_on(flag)) refuse(flag, fmt::format("{} {}; set it to false", flag.key, effect));
  }

  void check_secret(const Node& name) {
    if (name.text != options_.ca && name.text != options_.secrets && name.text != options_.signing_key)
      return;
    refuse(name, fmt::format("the workload could read the gate's Secret {}; give it a Secret of its own, or "
                             "for the CA's certificate use --trust",
                             name.text));
  }

  void check_volume(const Node& volume) {
    if (!volume["hostPath"].is_null())
      refuse(volume,
             "a hostPath volume can hold the node's sockets, which lead out; use another kind of volume");
    check_secret(volume["secret"]["secretName"]);
    for (const auto& source : volume["projected"]["sources"].items()) check_secret(source["secret"]["name"]);
  }

  void check_user(const Node& container) {
    const auto& own = container["securityContext"]["runAsUser"];
    const auto& user = own.is_null() ? spec_["securityContext"]["runAsUser"] : own;
    if (user.is_null() && !options_.run_as) {
      refuse(container, fmt::format("container {} names no user, and its image may run as root; set "
                                    "securityContext.runAsUser, or pass --run-as 1000",
                                    excerpt(container["name"].text)));
    } else if (!user.is_null() && !is_captured_user(user.text)) {
      refuse(user, fmt::format("runAsUser {} could get around the capture; use a decimal number other than 0 "
                               "and the gate's 61080, such as 1000",
                               excerpt(user.text)));
    }
  }

  void check_container(const Node& container) {
    if (const auto& name = container["name"]; name.text == "capture" || name.text == "weir")
      refuse(name, fmt::format("the sidecar needs the name {}; rename this container", name.text));
    check_user(container);
    const auto& security = container["securityContext"];
    refuse_if_on(security["privileged"], "lets a container remove the firewall rules");
    refuse_if_on(security["allowPrivilegeEscalation"], "lets a setuid program become the gate's user");
    for (const auto& added : security["capabilities"]["add"].items()) {
      refuse(added,
             fmt::format("a captured container may have no capability; remove {} from capabilities.add",
                         excerpt(added.text)));
    }
    for (const auto& mount : container["volumeMounts"].items()) {
      if (mount["name"].text.starts_with("weir-"))
        refuse(mount, "volumes named weir-* are the gate's alone; mount a volume of another name");
    }
    for (const auto& port : container["ports"].items()) {
      if (const auto& number = port["containerPort"].text; std::ranges::count(kSidecarPorts, number) > 0)
        refuse(port, fmt::format("the sidecar listens on port {}; move this container to another", number));
    }
    for (const auto& variable : container["env"].items())
      check_secret(variable["valueFrom"]["secretKeyRef"]["name"]);
    for (const auto& source : container["envFrom"].items()) check_secret(source["secretRef"]["name"]);
  }

  const Node& spec_;
  const InjectOptions& options_;
  std::vector<std::string> found_;
};

}  // namespace

// To YAML, a leading 0 means octal.
bool is_captured_user(std::string_view text) {
  const auto user = parse_decimal(text);
  return user && !text.starts_with('0') && *user != 61080 && *user < (1U << 31);
}

std::vector<std::string> obstacles_to_sidecar(const Node& spec, const InjectOptions& options) {
  return PodCheck(spec, options).run();
}

}  // namespace weir::app
