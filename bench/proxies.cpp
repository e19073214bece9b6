#include "bench/proxies.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <csignal>

#include <thread>

#include "base/ip_address.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "tests/lab/http.hpp"
#include "tests/lab/json.hpp"
#include "tests/lab/peers.hpp"

namespace weir::bench {
namespace {

using lab::operator+;

constexpr int kKeptConnections = 64;
constexpr const char* kSecret = "the-real-secret";
// After this much work, even a buffered log must have grown.
constexpr double kWorkThatFillsALogBuffer = 2000;

lab::Words on_cores(const std::string& cores) {
  return {"taskset", "-c", cores};
}

lab::Words nginx_command() {
  return lab::peer("nginx") + lab::Words{"-e", "stderr", "-p", ".", "-c", "configuration"};
}

// A file of configs/, with each @NAME@ filled in.
std::string configuration(const std::string& file, const lab::Fields& values = {}) {
  auto text = lab::read_text(lab::source_path("bench/configs/" + file));
  auto all = values;
  all.insert(all.end(), {{"ORIGIN", kOriginAddress}, {"PEERS", lab::peers_path()}});
  for (const auto& [name, value] : all) {
    for (std::size_t at = 0; (at = text.find('@' + name + '@')) != std::string::npos;)
      text.replace(at, name.size() + 2, value);
  }
  return text;
}

std::string nginx_configuration(const std::string& role, const lab::Fields& values) {
  return configuration("nginx.conf", {{"ROLE", configuration(role, values)}});
}

std::string allowlist(int rules, std::string_view before, std::string_view after,
                      std::string_view first = kHost) {
  auto text = fmt::format("{}{}{}\n", before, first, after);
  for (int i = 1; i < rules; ++i)
    text += fmt::format("{}host-{}.vendor-{}.example{}\n", before, i, i % 997, after);
  return text;
}

std::unique_ptr<lab::TempDir> folder_with(const std::string& text, const lab::Identity& identity) {
  auto folder = std::make_unique<lab::TempDir>();
  folder->write("configuration", text);
  folder->write("identity.pem", lab::read_text(identity.certificate) + lab::read_text(identity.key));
  return folder;
}

bool accepts(const std::string& address) {
  const auto remote = Endpoint::parse(address)->to_socket_address();
  const Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  return ::connect(socket.get(), remote.get(), remote.size) == 0;
}

off_t size_of(const std::string& path) {
  struct stat status{};
  ::stat(path.c_str(), &status);
  return status.st_size;
}

}  // namespace

Server::Server(std::string name, std::unique_ptr<lab::TempDir> folder, const lab::Words& command,
               std::string address)
    : name_(std::move(name)),
      folder_(std::move(folder)),
      address_(std::move(address)),
      process_(lab::shell(R"(exec "$@" >>log 2>&1)") + lab::Words{"sh"} + command, {.cwd = folder_->path()}) {
  // weir opens its port before its gate has loaded the policy.
  while (!accepts(address_) || (name_ == "weir" && !lab::contains(folder_->read("log"), "listening on"))) {
    if (!process_.running() || Clock::now() - started_ > lab::kTimeout)
      throw Failure(fmt::format("{} did not start:\n{}", name_, folder_->read("log")));
    std::this_thread::sleep_for(Duration(1));
  }
  seconds_to_start_ = seconds_since(started_);
}

void Server::reload() const {
  const auto before = size_of(*folder_ / "log");
  process_.signal(SIGHUP);
  if (!lab::eventually([&] { return lab::contains(folder_->read("log").substr(before), "reloaded"); }))
    throw Failure(name_ + " did not reload");
}

Figures Server::measure(const std::function<Load()>& load) const {
  const auto logged = [&] { return size_of(*folder_ / "log") + size_of(*folder_ / "audit.jsonl"); };
  const auto logged_before = logged();
  const auto cpu_before = cpu_seconds(pid());
  const auto done = load();
  const auto cpu = cpu_seconds(pid()) - cpu_before;
  if (done.work > kWorkThatFillsALogBuffer && logged() == logged_before)
    throw Failure(name_ + " wrote no log");
  return {cpu * 1e6 / done.work, done.work / done.seconds, done.p50_ms, done.p99_ms};
}

std::vector<std::string> columns_for(const std::string& unit) {
  return {"CPU us/" + unit, "each second", "p50 ms", "p99 ms"};
}

Stream Proxy::open() const {
  Stream stream(address());
  if (takes_connect)
    stream.open_tunnel(fmt::format("{}:{}", kHost, traffic == Traffic::tunnel ? kOpaquePort : "443"));
  if (traffic == Traffic::inspected || traffic == Traffic::model) stream.start_tls(kHost);
  return stream;
}

std::string Proxy::get_request() const {
  const std::string usual = "User-Agent: weir-bench\r\nAccept: */*\r\n";
  if (traffic == Traffic::http)
    return lab::request(fmt::format("GET http://{}{}", kHost, path), kHost, usual);
  return lab::request("GET " + path, kHost,
                      fmt::format("{}Authorization: Bearer {}\r\n", usual, kPlaceholder));
}

Figures Proxy::keep_alive(Duration time, const std::string& request) const {
  std::vector<Stream> streams;
  while (std::ssize(streams) < kKeptConnections) streams.push_back(open());
  ask_on_all(streams, request, is_whole_page, time / 10);
  return measure([&] { return ask_on_all(streams, request, is_whole_page, time); });
}

Figures Proxy::new_connections(Duration time, const std::function<void(Stream&)>& job) const {
  const auto once = [&] {
    auto stream = open();
    job(stream);
  };
  repeat(kDiallingThreads, time / 10, once);
  return measure([&] { return repeat(kDiallingThreads, time, once); });
}

Scene::Scene(const Effort& effort, Traffic traffic)
    : effort_(effort), traffic_(traffic), opaque_origin_(fmt::format("{}:{}", kOriginAddress, kOpaquePort)) {
  dns_.add(kHost, kOriginAddress, 3600);
  dns_.add(fmt::format("*.{}", kHost), kOriginAddress, 3600);
  if (traffic != Traffic::http && traffic != Traffic::inspected) return;
  web_origin_.emplace("the origin",
                      folder_with(nginx_configuration("nginx-origin.conf", {{"PAGE", page()}}), identity_),
                      nginx_command(), fmt::format("{}:443", kOriginAddress));
}

std::string Scene::address() const {
  return fmt::format("127.0.0.1:{}", port_);
}

Proxy Scene::launch(const std::string& name, const lab::Words& command, const std::string& text, int rules) {
  auto folder = folder_with(text, identity_);
  folder->write("root.pem", lab::read_text(authority_.root().certificate));
  folder->write("root.key", lab::read_text(authority_.root().key), 0600);
  folder->write("secret", kSecret, 0600);
  // A zone of Unbound's has the names below it anyway.
  const auto first_rule = fmt::format("{}{}", traffic_ == Traffic::dns ? "*." : "", kHost);
  folder->write("allowed", name == "nginx"     ? allowlist(rules, "", " 1;")
                           : name == "Unbound" ? allowlist(rules, "local-zone: ", " transparent")
                                               : allowlist(rules, "", "", first_rule));
  Proxy proxy(name, std::move(folder), on_cores(effort_.proxy_core) + command, address());
  proxy.traffic = traffic_;
  proxy.takes_connect = traffic_ != Traffic::http && (name == "weir" || name == "Squid");
  ++port_;
  return proxy;
}

std::string Scene::write_secret(const std::string& name) const {
  return secrets_.write(name, to_hex(random_bytes(20)), 0600);
}

std::string Scene::weir_policy(Traffic traffic) {
  return configuration(traffic == Traffic::inspected ? "weir-inspected.yaml" : "weir.yaml");
}

Proxy Scene::weir(int rules, int threads) {
  return weir_with(weir_policy(traffic_), rules, threads);
}

Proxy Scene::weir_with(const std::string& policy, int rules, int threads, const lab::Words& flags) {
  auto command = lab::Words{lab::weir_path(), "serve",       "-p",        "configuration",
                            "--log",          "audit.jsonl", "--threads", std::to_string(threads),
                            "--anonymous"};
  if (threads > 1) command = on_cores(effort_.proxy_core + ',' + effort_.load_core) + command;
  command = command + (traffic_ == Traffic::dns ? lab::Words{"--listen", "127.0.0.1:0", "--dns", address()}
                                                : lab::Words{"--listen", address()});
  return launch("weir", command + flags, policy, rules);
}

Proxy Scene::haproxy(int rules) {
  const auto* traffic = traffic_ == Traffic::tunnel      ? "tunnel"
                        : traffic_ == Traffic::inspected ? "inspected"
                                                         : "http";
  return launch("HAProxy", lab::peer("haproxy") + lab::Words{"-db", "-f", "configuration"},
                configuration("haproxy.cfg", {{"TRAFFIC", traffic}, {"LISTEN", address()}}), rules);
}

Proxy Scene::nginx() {
  const bool tls = traffic_ == Traffic::inspected;
  return launch("nginx", nginx_command(),
                nginx_configuration("nginx-proxy.conf",
                                    {{"LISTEN", address() + (tls ? " ssl" : "")},
                                     {"ORIGIN_PORT", tls ? "443" : "80"},
                                     {"SCHEME", tls ? "https" : "http"},
                                     {"AUTHORIZATION", tls ? fmt::format("Bearer {}", kSecret) : ""}}),
                kUsualRules);
}

Proxy Scene::squid() {
  const lab::Fields values = {{"LISTEN", address()}};
  return launch(
      "Squid",
      lab::peer("squid") + lab::Words{"-N", "-n", fmt::format("lab{}", port_), "-f", "configuration"},
      configuration(traffic_ == Traffic::inspected ? "squid-inspected.conf" : "squid-plain.conf", values) +
          configuration("squid.conf"),
      kUsualRules);
}

Proxy Scene::unbound() {
  return launch("Unbound", lab::peer("unbound") + lab::Words{"-d", "-c", "configuration"},
                configuration("unbound.conf", {{"PORT", std::to_string(port_)}}), kUsualRules);
}

}  // namespace weir::bench
