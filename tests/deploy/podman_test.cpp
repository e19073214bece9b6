// The image under Podman, in both set-ups. Nothing is pulled: the agent's image is this machine's curl.
#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>

#include <csignal>

#include "base/text.hpp"
#include "tests/e2e/deploy/fixture.hpp"
#include "tests/lab/system_call.hpp"

namespace weir::lab {
namespace {

constexpr std::string_view kSettings = R"([containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
default_sysctls = []
log_driver = "k8s-file"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
[network]
network_backend = "netavark"
default_subnet_pools = [{base = "192.168.128.0/17", size = 24}]
network_config_dir = "/var/lib/networks"
)";

constexpr std::string_view kMakeAgent = R"(set -e
mkdir agent
for program in /usr/bin/curl /usr/bin/sleep; do
  cp --parents -L $program $(ldd $program | grep -o '/[^ ]*') agent
done
printf 'FROM scratch\nCOPY agent /\nUSER 1000\nCMD ["sleep", "600"]\n' > Containerfile
)";

Words podman(const Words& words) {
  return Words{"podman", "--root", scratch_path() + "/podman", "--storage-driver", "vfs"} + words;
}

std::string ask_podman(const Words& words) {
  return std::string(trim(output_of(podman(words))));
}

std::string static_weir() {
  return source_path("build/image/weir");
}

// Podman makes its cgroups at the root that it sees, so that root becomes the caller's own cgroup.
Words stay_below_own_cgroups() {
  must(::unshare(CLONE_NEWCGROUP), "making a cgroup namespace");
  Words roots;
  const auto mounts = read_text("/proc/self/mounts");
  for (const auto line : split(mounts, '\n')) {
    const auto fields = split(line, ' ');
    if (fields.size() < 4 || !fields[2].starts_with("cgroup")) continue;
    const std::string path(fields[1]), type(fields[2]), options(type == "cgroup" ? fields[3] : "");
    must(::umount2(path.c_str(), MNT_DETACH), "unmounting " + path);
    output_of({"mount", "-t", type, "-o", options.empty() ? "rw" : options, type, path});
    roots.push_back(path + "/libpod_parent");
  }
  return roots;
}

class Podman : public Outside {
 protected:
  static void SetUpTestSuite() {
    cgroups() = stay_below_own_cgroups();
    // Podman keeps a cache and its networks here, whatever its root.
    must(::mount("lab", "/var/lib", "tmpfs", 0, nullptr), "hiding /var/lib");
    write_text(scratch_path() + "/containers.conf", kSettings);
    ::setenv("CONTAINERS_CONF", (scratch_path() + "/containers.conf").c_str(), 1);
    const TempDir agent;
    output_of(shell(std::string(kMakeAgent)), {.cwd = agent.path()});
    ask_podman({"build", "--network", "none", "--pull=never", "-t", "agent", agent.path()});
    ask_podman({"build", "--network", "none", "--pull=never", "-t", "weir", "-f",
                source_path("packaging/Containerfile"), source_path("build/image")});
  }
  static void TearDownTestSuite() {
    run(Words{"find"} + cgroups() + Words{"-depth", "-type", "d", "-delete"});
    ::umount2("/var/lib", MNT_DETACH);
  }
  static Words& cgroups() {
    static Words made;
    return made;
  }
  void TearDown() override {
    // Podman fails to remove a container that is ending by itself at that moment.
    for (const Words& what : {Words{"pod", "rm"}, Words{"rm"}}) {
      EXPECT_TRUE(
          eventually([&] { return run(podman(what + Words{"--all", "--force", "--time", "0"})).code == 0; }));
    }
  }

  static Outcome fetch(const std::string& container, const std::string& url, const Words& flags = {}) {
    return run(podman(Words{"exec", container} + curl(url, flags)));
  }

  void expect_only_allowed_hosts(const std::string& container) {
    for (const auto* url : {"http://allowed.example", "http://allowed6.example"}) {
      const auto fetched = fetch(container, url);
      EXPECT_EQ(fetched.out, HttpOrigin::kGreeting) << fetched;
    }
    EXPECT_TRUE(fetch(container, "http://denied.example").mentions("Could not resolve"));
    for (const auto* url : {"http://203.0.113.20", "http://[2001:db8::20]"})
      EXPECT_TRUE(fetch(container, url).mentions("403")) << url;
    EXPECT_EQ(dns_.count("denied") + denied_.connections() + denied6_.connections(), 0);
    EXPECT_EQ(run(curl("http://203.0.113.20")).out, HttpOrigin::kGreeting) << "the control, from outside";
  }

  void expect_nothing(const std::string& container) {
    const auto seen = [&] { return dns_.count("") + allowed_.connections() + allowed6_.connections(); };
    const auto before = seen();
    EXPECT_TRUE(fetch(container, "http://allowed.example").mentions("Could not resolve"));
    for (const auto* url : {"http://203.0.113.10", "http://[2001:db8::10]"})
      EXPECT_EQ(fetch(container, url).code, 7) << url;
    EXPECT_EQ(seen(), before);
  }
};

TEST_F(Podman, TheImageHoldsOneHardenedProgramAndRunsAsAnOrdinaryUser) {
  EXPECT_TRUE(contains(ask_podman({"run", "--rm", "--network", "none", "weir", "--help"}), "serve"));
  EXPECT_EQ(ask_podman({"image", "inspect", "--format", "{{.Config.User}}", "weir"}), "61080:61080");
  const auto root = ask_podman({"image", "mount", "weir"});
  EXPECT_EQ(output_of(shell("find . ! -type d | sort"), {.cwd = root}),
            "./etc/ssl/certs/ca-certificates.crt\n./usr/bin/weir\n");
  const auto headers =
      output_of({"readelf", "--wide", "--program-headers", "--dynamic", root + "/usr/bin/weir"});
  for (const auto* wanted : {"GNU_RELRO", "NOW PIE"}) EXPECT_TRUE(contains(headers, wanted)) << wanted;
  for (const auto* unwanted : {"INTERP", "NEEDED", " RWE "})
    EXPECT_FALSE(contains(headers, unwanted)) << unwanted;
}

TEST_F(Podman, AGateAttachedToAContainerWithoutANetworkIsItsOnlyWayOut) {
  ask_podman({"run", "--detach", "--name", "agent", "--network", "none", "agent"});
  const TempDir folder;
  Process gate({static_weir(), "serve", "-p", folder.write("policy.yaml", rules()), "--netns",
                ask_podman({"inspect", "--format", "/proc/{{.State.Pid}}/ns/net", "agent"})});
  gate.await_output("listening on");
  expect_only_allowed_hosts("agent");
  gate.signal(SIGKILL);
  gate.wait();
  expect_nothing("agent");
}

TEST_F(Podman, UnderComposeTheAgentGetsOutThroughTheProxyOrNotAtAll) {
  const TempDir folder;
  output_of({"cp", "-r", source_path("packaging/compose/."), folder.path()});
  folder.write("policy/policy.yaml", rules());
  const Process engine(podman({"system", "service", "--time", "0", "unix://" + folder / "engine"}),
                       {.limit = std::chrono::minutes(5)});
  ASSERT_TRUE(eventually([&] { return exists(folder / "engine"); }));
  output_of({source_path("build/kubernetes/bin/docker-compose"), "--project-name", "lab", "up", "--detach",
             "--pull", "never"},
            {.env = {"DOCKER_HOST=unix://" + folder / "engine", "AGENT_IMAGE=localhost/agent"},
             .cwd = folder.path()});

  EXPECT_TRUE(eventually([] {
    return fetch("lab-agent-1", "http://allowed.example").out == HttpOrigin::kGreeting;
  })) << fetch("lab-agent-1", "http://allowed.example")
      << run(podman({"logs", "lab-weir-1"}));
  EXPECT_TRUE(fetch("lab-agent-1", "http://denied.example").mentions("403"));
  EXPECT_EQ(fetch("lab-agent-1", "http://203.0.113.20", {"--noproxy", "*"}).code, 7);
  EXPECT_EQ(dns_.count("denied") + denied_.connections(), 0);

  ask_podman({"stop", "lab-weir-1"});
  EXPECT_EQ(ask_podman({"inspect", "--format", "{{.State.ExitCode}}", "lab-weir-1"}), "0")
      << "SIGTERM, as process 1";
}

std::string replaced(std::string text, std::string_view part, std::string_view with) {
  const auto at = text.find(part);
  if (at == std::string::npos) throw Failure(fmt::format("the manifest no longer holds \"{}\"", part));
  return text.replace(at, part.size(), with);
}

// The shipped manifest, but for what Podman cannot play. To it a native sidecar is an init container
// that never ends, so the gate becomes an ordinary one, and its probes want curl and systemd.
std::string sidecar_manifest(const std::string& rules) {
  const TempDir folder;
  output_of({"cp", "-r", source_path("packaging/kubernetes/sidecar/."), folder.path()});
  // With the lines that name the Secrets.
  folder.write("policy.yaml",
               rules + "\n" + output_of({"sed", "-n", "/^# tls:/,$s/^# //p", folder / "policy.yaml"}));
  output_of({static_weir(), "ca", "init", "--cert", "tls.crt", "--key", "tls.key"}, {.cwd = folder.path()});
  output_of({static_weir(), "token", "keygen", "audit"}, {.cwd = folder.path()});
  folder.write("api-key", "made-up");
  // Podman 4.3 puts no files into a Secret's volume, so ConfigMaps stand in.
  output_of({"sed", "-i", "s/secret: {/configMap: {/; s/secretName:/name:/", folder / "deployment.yaml",
             folder / "kustomization.yaml"});
  const auto settings =
      replaced(folder.read("kustomization.yaml"), "configMapGenerator:\n", R"(configMapGenerator:
  - {name: weir-ca, files: [tls.crt, tls.key]}
  - {name: weir-signing-key, files: [audit.key]}
  - {name: weir-secrets, files: [api-key]}
)");
  // Podman 4.3 gives an init container the pod's policy, and would run it again after each success.
  const auto steps = fmt::format(R"(  - target: {{kind: Deployment}}
    patch: |
      - {{op: move, from: {0}/initContainers/1, path: {0}/containers/0}}
      - {{op: remove, path: {0}/containers/0/restartPolicy}}
      - {{op: remove, path: {0}/containers/0/livenessProbe}}
      - {{op: remove, path: {0}/containers/0/ports}}
      - {{op: remove, path: {0}/containers/0/env/2}} # it knows no node and no namespace
      - {{op: remove, path: {0}/containers/0/env/1}}
      - {{op: add, path: {0}/restartPolicy, value: Never}}
)",
                                 "/spec/template/spec");
  folder.write("kustomization.yaml", replaced(settings, "admission.yaml, ", "") + steps);
  return output_of({source_path("build/kubernetes/bin/kubectl"), "kustomize", folder.path()});
}

TEST_F(Podman, TheSidecarManifestMakesTheGateThePodsOnlyWayOut) {
  ask_podman({"network", "create", "--subnet", "192.168.77.0/24", "--subnet", "fd00:78::/64", "agents"});
  const TempDir folder;
  ask_podman({"kube", "play", "--network", "agents", "--ip", std::string(Namespace::kAddress),
              folder.write("pod.yaml", sidecar_manifest(rules()))});
  const auto gate = ask_podman({"ps", "--all", "--filter", "name=-weir$", "--format", "{{.Names}}"});
  const auto agent = ask_podman({"ps", "--all", "--filter", "name=-agent$", "--format", "{{.Names}}"});
  // As the kubelet would probe it.
  ASSERT_TRUE(eventually([] {
    return run(curl(fmt::format("http://{}:9464/readyz", Namespace::kAddress))).code == 0;
  })) << run(podman({"logs", gate}));

  expect_only_allowed_hosts(agent);
  EXPECT_EQ(run(podman({"exec", gate, "weir", "ctl", "--control", "/run/weir/control.sock", "status"})).code,
            0);
  const auto records = Json::parse_lines(output_of(podman({"logs", gate})));
  ASSERT_FALSE(records.empty());
  EXPECT_TRUE(records.front()["protections"].matches({{"capture", "true"}, {"seccomp", "true"}}))
      << records.front();
  EXPECT_TRUE(contains(output_of(podman({"logs", gate})), R"("event":"checkpoint")")) << "the log is signed";

  ask_podman({"stop", "--time", "0", gate});  // SIGKILL, and no restart
  expect_nothing(agent);
  ask_podman({"start", gate});
  EXPECT_TRUE(
      eventually([&] { return fetch(agent, "http://allowed.example").out == HttpOrigin::kGreeting; }));
}

}  // namespace
}  // namespace weir::lab
