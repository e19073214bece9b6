#include <sys/resource.h>

#include <csignal>

#include "audit/runs.hpp"
#include "base/diagnostics.hpp"
#include "base/io/listener.hpp"
#include "base/text.hpp"
#include "cli/policy_options.hpp"
#include "cli/start_record.hpp"
#include "proxy/gate.hpp"

namespace weir::cli {
namespace {

constexpr std::uint64_t kMostThreads = 256;

struct ServeOptions {
  PolicyOptions policy;
  std::vector<std::string> listen;
  std::vector<std::string> dns;
  std::optional<std::string> log;
  std::optional<std::string> threads;
  bool anonymous = false;
};

struct Bound {
  proxy::Listeners listeners;
  std::string proxy_addresses;
  std::string dns_addresses;
};

unsigned thread_count(const ServeOptions& options) {
  const auto count = parse_decimal(options.threads.value_or("1")).value_or(0);
  if (count == 0 || count > kMostThreads) throw Failure("--threads takes a number from 1 to 256");
  return static_cast<unsigned>(count);
}

// Reaching a port is no authorization, on loopback either: any local process, or web page, can.
Endpoint listen_address(const std::string& text, const ServeOptions& options, const policy::Policy& policy) {
  const auto where = Endpoint::parse(text).value();
  if (options.anonymous || policy.names_clients) return where;
  if (!where.address.is_loopback()) {
    throw Failure("anyone who can reach " + where.to_string() + " could use this gate; add --anonymous if that is meant");
  }
  if (!policy.credentials.empty()) {
    throw Failure("any local process could use this gate's credentials; add --anonymous if that is meant");
  }
  return where;
}

Bound bind_listeners(const ServeOptions& options, const policy::Policy& policy) {
  Bound bound;
  const auto listen = [&](const std::string& text, std::vector<Fd>& group, std::string& addresses) {
    group.push_back(io::listen_tcp(listen_address(text, options, policy)).value());
    const auto where = io::local_endpoint(group.back().get()).value();
    (addresses += addresses.empty() ? "" : " ") += where.to_string();
    return where;
  };
  if (options.listen.empty()) listen("127.0.0.1:3128", bound.listeners.proxy, bound.proxy_addresses);
  for (const auto& text : options.listen) listen(text, bound.listeners.proxy, bound.proxy_addresses);
  for (const auto& text : options.dns) {
    const auto where = listen(text, bound.listeners.dns_tcp, bound.dns_addresses);
    bound.listeners.dns_udp.push_back(io::bind_udp(where).value());
  }
  return bound;
}

// Each tunnel takes two descriptors, and the usual soft limit is 1024.
void raise_descriptor_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

// Blocked before any thread starts, so that only sigwait takes them.
sigset_t block_stop_signals() {
  sigset_t stop;
  sigemptyset(&stop);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&stop, signal);
  auto blocked = stop;
  sigaddset(&blocked, SIGPIPE);
  ::pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  return stop;
}

int serve(const ServeOptions& options) {
  const auto threads = thread_count(options);
  const auto policy = options.policy.load();
  raise_descriptor_limit();
  auto bound = bind_listeners(options, *policy);
  const auto stop_signals = block_stop_signals();

  const auto log = audit::Log::open(audit::LogOptions::from(policy->audit, options.log.value_or("-"), audit::new_run_id())).value();
  proxy::Gate gate(policy, *log, {.threads = threads});

  auto start = start_members(*policy);
  start.text("listen", bound.proxy_addresses);
  if (!bound.dns_addresses.empty()) start.text("dns", bound.dns_addresses);
  if (!log->write({.event = audit::Event::start, .extra = start.members()})) throw Failure(log->failure());
  gate.start(std::move(bound.listeners));
  diagnostics::info("listening on " + bound.proxy_addresses);
  if (!bound.dns_addresses.empty()) diagnostics::info("answering DNS on " + bound.dns_addresses);

  int signal = 0;
  ::sigwait(&stop_signals, &signal);
  gate.stop();
  audit::JsonMembers exit;
  exit.number("exit_code", kExitYes);
  if (!log->write({.event = audit::Event::exit, .extra = exit.members()})) throw Failure(log->failure());
  return kExitYes;
}

}  // namespace

Command serve_command() {
  const auto options = std::make_shared<ServeOptions>();
  Command command{.name = "serve",
                  .summary = "Run the gate alone: a proxy for HTTP, CONNECT and SOCKS5, and a resolver",
                  .examples = "  weir serve --allow example.com\n"
                              "  weir serve -p policy.yaml --listen 127.0.0.1:3128 --dns 127.0.0.1:5353 --log audit.jsonl"};
  options->policy.add_to(command);
  command.options.insert(
      command.options.end(),
      {{"--listen", &options->listen, "ADDR:PORT", "Where the proxy listens (default 127.0.0.1:3128); may be repeated"},
       {"--dns", &options->dns, "ADDR:PORT", "Also answer DNS here, over UDP and TCP; may be repeated"},
       {"--log", &options->log, "FILE", "The audit log (default -, standard output)"},
       {"--threads", &options->threads, "N", "Event loops (default 1)"},
       {"--anonymous", &options->anonymous, "", "Serve whoever can connect, beyond loopback or with credentials"}});
  command.run = [options] { return serve(*options); };
  return command;
}

}  // namespace weir::cli
