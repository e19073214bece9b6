#pragma once

#include <memory>
#include <optional>
#include <string>

#include "bench/comparison.hpp"
#include "bench/load.hpp"
#include "tests/lab/dns_server.hpp"
#include "tests/lab/process.hpp"
#include "tests/lab/tls.hpp"

// weir and its peers, each set up to do its best at one kind of traffic.
namespace weir::bench {

constexpr int kUsualRules = 100;
constexpr const char* kHost = "site.example";
constexpr const char* kOriginAddress = "203.0.113.10";
constexpr const char* kOpaquePort = "7000";
constexpr const char* kPlaceholder = "weir-bench-placeholder";
constexpr const char* kFloorNote =
    "HAProxy and nginx have a fixed upstream, and neither look a name up nor answer CONNECT: they are "
    "floors.";

enum class Traffic { http, tunnel, inspected, model, dns };

// A server process that is listening by the time the constructor returns.
class Server {
 public:
  // Runs in the folder, with its output going to the file `log` there.
  Server(std::string name, std::unique_ptr<lab::TempDir> folder, const lab::Words& command,
         std::string address);

  const std::string& name() const { return name_; }
  const std::string& address() const { return address_; }
  const lab::TempDir& folder() const { return *folder_; }
  pid_t pid() const { return process_.pid(); }
  double seconds_to_start() const { return seconds_to_start_; }

  // Returns once weir has loaded its policy again.
  void reload() const;

  // Runs a load. Gives this server's CPU time for each unit of work, in microseconds; the units a
  // second; and the latencies. Throws if the server wrote no log meanwhile, where it should have.
  Figures measure(const std::function<Load()>& load) const;

 private:
  std::string name_;
  std::unique_ptr<lab::TempDir> folder_;
  std::string address_;
  Instant started_ = Clock::now();
  lab::Process process_;
  double seconds_to_start_ = 0;
};

struct Proxy : Server {
  using Server::Server;
  Traffic traffic = Traffic::http;
  bool takes_connect = false;
  std::string path = "/page";

  // A stream that leads to the origin of this proxy's traffic.
  Stream open() const;
  // Runs of the usual loads: a GET at a time on each of 64 connections; a connection for each `job`.
  Figures keep_alive(Duration time) const { return keep_alive(time, get_request()); }
  Figures keep_alive(Duration time, const std::string& request) const;
  Figures new_connections(Duration time, const std::function<void(Stream&)>& job) const;
  std::string get_request() const;
};

std::vector<std::string> columns_for(const std::string& unit);

// The origins and the resolver, and the proxies that stand before them.
class Scene {
 public:
  Scene(const Effort& effort, Traffic traffic);

  // A second thread shares the load's core.
  Proxy weir(int rules = kUsualRules, int threads = 1);
  // Its policy may name the files `allowed`, `root.pem`, `root.key` and `secret`.
  Proxy weir_with(const std::string& policy, int rules = kUsualRules, int threads = 1,
                  const lab::Words& flags = {});
  static std::string weir_policy(Traffic traffic);
  Proxy haproxy(int rules = kUsualRules);
  Proxy nginx();
  Proxy squid();
  Proxy unbound();
  // For a row that brings its own origin.
  const lab::Identity& identity() const { return identity_; }
  const std::string& root() const { return authority_.root().certificate; }
  // Gives the file's path.
  std::string write_secret(const std::string& name) const;

 private:
  Proxy launch(const std::string& name, const lab::Words& command, const std::string& configuration,
               int rules);
  std::string address() const;

  Effort effort_;
  Traffic traffic_;
  int port_ = 3000;
  lab::TempDir secrets_;
  lab::DnsServer dns_;
  lab::Authority authority_;
  lab::Identity identity_ = authority_.issue({kHost});
  OpaqueOrigin opaque_origin_;
  std::optional<Server> web_origin_;
};

}  // namespace weir::bench
