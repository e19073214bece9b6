#include <fmt/core.h>

#include "bench/proxies.hpp"
#include "tests/lab/origin.hpp"
#include "tests/lab/weir.hpp"

namespace weir::bench {
namespace {

constexpr int kGreetingPort = 25;

// The load runs in the box, so that the gate finds a process behind each connection as it would.
Figures captured(lab::Box& box, const Effort& effort) {
  const auto script =
      fmt::format("echo ready; read go; taskset -c {} ./load {} {} {} {}; echo done; read end",
                  effort.load_core, kBoxedLoadFlag, kHost, kOpaquePort, effort.run.count());
  auto weir = box.start(lab::shell(script));
  weir.await_output("ready\n");
  for (const pid_t pid : with_gate(weir.pid()))
    lab::output_of({"taskset", "--all-tasks", "--pid", "--cpu-list", effort.proxy_core, std::to_string(pid)});
  const auto before = cpu_seconds(weir.pid());
  weir.write("go\n");
  weir.await_output("done\n");
  const auto cpu = cpu_seconds(weir.pid()) - before;
  weir.write("end\n");

  const auto outcome = weir.wait();
  const auto start = outcome.out.find('[');
  if (start == std::string::npos) throw Failure("the load failed: " + outcome.err);
  const auto load = lab::Json::parse(outcome.out.substr(start, outcome.out.find(']') + 1 - start));
  const auto member = [&](std::size_t index) { return std::stod(load.items().at(index).text()); };
  return {cpu * 1e6 / member(0), member(0) / member(1), member(2), member(3)};
}

// The milliseconds from connecting to the server's greeting.
Figures await_greeting(lab::Box& box, std::string_view clients_words) {
  constexpr int kConnections = 20;
  const auto outcome = box.run({"bash", "-ec",
                                fmt::format(R"(
    start=${{EPOCHREALTIME/./}}
    for _ in {{1..{}}}; do exec 3<>/dev/tcp/{}/{}; printf '{}' >&3; read -r -u 3; done
    echo $((${{EPOCHREALTIME/./}} - start)))",
                                            kConnections, kHost, kGreetingPort, clients_words)});
  if (outcome.code != 0) throw Failure("no greeting came: " + outcome.err);
  return {std::stod(outcome.out) / 1e3 / kConnections};
}

}  // namespace

void capture_row(const Effort& effort) {
  Scene scene(effort, Traffic::tunnel);
  const auto proxy = scene.weir();
  lab::Box box(lab::policy(fmt::format(R"(allow: ["{}:{},{}"])", kHost, kOpaquePort, kGreetingPort)));
  box.work().write("load", lab::read_text("/proc/self/exe"), 0755);
  compare(effort, {"capture: a new connection for each small opaque exchange, 16 at a time",
                   columns_for("tunnel"),
                   {{"weir run, captured", [&] { return captured(box, effort); }},
                    {"weir serve, CONNECT", [&] { return proxy.new_connections(effort.run, ping); }, 0.9}},
                   "Under run, the gate also finds the process behind each connection."});

  const lab::TcpOrigin greeter(fmt::format("{}:{}", kOriginAddress, kGreetingPort),
                               [](lab::Connection& client) {
                                 client.send("220 ready\r\n");
                                 client.read_to_end();
                               });
  compare(effort.in_at_most(5), {"capture: from connecting to the server's greeting",
                                 {"ms"},
                                 {{"the client is silent", [&] { return await_greeting(box, ""); }},
                                  {"the client speaks", [&] { return await_greeting(box, "hello\\n"); }}},
                                 "The goal is that a silent client does not wait 100 ms."});
}

}  // namespace weir::bench
