#include <fmt/core.h>

#include <filesystem>

#include "base/text.hpp"
#include "bench/proxies.hpp"
#include "tests/lab/job_issuer.hpp"
#include "tests/lab/peers.hpp"

namespace weir::bench {
namespace {

constexpr const char* kFleetPolicy = R"(tokens:
  oidc: [{{issuer: "https://api.example", audience: weir, jwks: {}}}]
clients:
  jobs:
    claims: {{repository: "acme/*"}}
    limits: {{requests: 1000000000}}
    token_limits: {{requests: 1000, download: 1GiB}}
audit: {{rotate: 1GiB}}
)";

Stream join_fleet(const Proxy& gate, const std::string& token) {
  Stream stream(gate.address());
  ask(stream, fmt::format("CONNECT {}:443 HTTP/1.1\r\nProxy-Authorization: Bearer {}\r\n\r\n", kHost, token),
      [](std::string_view answer) {
        if (!answer.starts_with("HTTP/1.1 200")) throw Failure("a token was refused: " + printable(answer));
        return answer.ends_with("\r\n\r\n");
      });
  stream.start_tls(kHost);
  ask(stream, gate.get_request(), is_whole_page);
  return stream;
}

Figures measure_fleet(Scene& scene, int sandboxes) {
  const std::string address = "10.6.0.1:6379";
  const lab::TempDir folder;
  const lab::JobIssuer issuer;
  const auto redis = lab::start_redis_server(address, folder.path());
  const auto policy = Scene::weir_policy(Traffic::inspected) +
                      fmt::format(kFleetPolicy, folder.write("keys.json", issuer.key_set()));
  const auto gate = scene.weir_with(policy, kUsualRules, 1, {"--store", "redis://" + address});
  const auto logged = [&] {
    return static_cast<double>(std::filesystem::file_size(gate.folder() / "audit.jsonl"));
  };

  std::vector<Stream> streams;
  const auto at_start = cpu_seconds(gate.pid());
  while (std::ssize(streams) < sandboxes)
    streams.push_back(join_fleet(gate, issuer.token_for(static_cast<int>(streams.size()), 3600)));
  const auto when_joined = cpu_seconds(gate.pid());
  const auto logged_before = logged();
  const auto request = gate.get_request();
  for (auto& stream : streams) ask(stream, request, is_whole_page);

  long gate_kib = 0;
  for (const pid_t pid : with_gate(gate.pid())) gate_kib += lab::memory_kib(pid, "VmHWM");
  return {(when_joined - at_start) * 1e6 / sandboxes,
          (cpu_seconds(gate.pid()) - when_joined) * 1e6 / sandboxes, (logged() - logged_before) / sandboxes,
          static_cast<double>(gate_kib) / 1024,
          static_cast<double>(lab::memory_kib(redis.pid(), "VmHWM")) / 1024};
}

}  // namespace

void fleet_row(const Effort& effort) {
  Scene scene(effort, Traffic::inspected);
  const auto entry = [&](int sandboxes) {
    return Contestant{fmt::format("{} sandboxes", sandboxes),
                      [&, sandboxes] { return measure_fleet(scene, sandboxes); }};
  };
  compare(effort.in_at_most(3),
          {"fleet: each sandbox has a token, budgets in a store, and an open inspected connection with a "
           "credential",
           {"CPU us to join", "CPU us/request", "log B/request", "gate MiB", "store MiB"},
           {entry(effort.quick ? 1000 : 10'000), entry(100)},
           "The requests come one at a time, so each wakes the gate and has a write to the log to itself."});
}

}  // namespace weir::bench
