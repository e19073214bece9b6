#include "app/serve/serve.hpp"

#include "cli/policy_options.hpp"

namespace weir::cli {

Command serve_command() {
  const auto options = std::make_shared<app::ServeOptions>();
  const auto policy = std::make_shared<PolicyOptions>();
  Command command{
      .name = "serve",
      .summary = "Run the gate alone: a proxy for HTTP, CONNECT and SOCKS5, and a resolver",
      .examples =
          "  weir serve --allow example.com\n"
          "  weir serve -p policy.yaml --listen 0.0.0.0:3128 --log audit.jsonl --control gate.sock"};
  policy->add_to(command);
  command.options.insert(
      command.options.end(),
      {{"--listen", &options->listen, "ADDR:PORT",
        "Where the proxy listens (default 127.0.0.1:3128; :PORT is everywhere); may be repeated"},
       {"--dns", &options->dns, "ADDR:PORT", "Also answer DNS here, over UDP and TCP; may be repeated"},
       {"--log", &options->log, "FILE", "The audit log (default -, standard output)"},
       {"--label", &options->labels, "KEY=VALUE", "Mark this gate in its log, for weir log --label"},
       {"--threads", &options->threads, "N", "Event loops (default 1)"},
       {"--anonymous", &options->anonymous, "",
        "Serve whoever can connect, beyond loopback or with credentials"},
       {"--netns", &options->netns, "PATH",
        "Be the only way out of this network namespace, which has just lo"},
       {"--capture", &options->capture, "",
        "Serve what \"weir netns capture\" turns aside, on ports 61081 and 61053"},
       {"--listen-tls", &options->listen_tls, "ADDR:PORT", "A proxy port behind TLS; may be repeated"},
       {"--tls-cert", &options->tls_cert, "FILE", "Its certificate chain, in PEM"},
       {"--tls-key", &options->tls_key, "FILE", "Its key, in PEM"},
       {"--client-ca", &options->client_ca, "FILE", "The CA whose certificates name clients there"},
       {"--proxy-protocol", &options->balancers, "CIDR",
        "Balancers that send the PROXY protocol; may be repeated"},
       {"--metrics", &options->metrics, "ADDR:PORT", "Serve /metrics, /healthz and /readyz here"},
       {"--control", &options->control, "SOCKET", "A Unix socket for \"weir ctl\""},
       {"--state", &options->state, "DIR", "Keeps quarantines, revocations and approvals across restarts"},
       {"--store", &options->store, "URL",
        "Share budgets, quarantines and revocations through redis://HOST:PORT or rediss://"},
       {"--store-password-file", &options->store_password_file, "FILE",
        "Its password (default $WEIR_STORE_PASSWORD)"},
       {"--store-ca", &options->store_ca, "FILE", "The CA of its certificate, in PEM"},
       {"--store-prefix", &options->store_prefix, "NAME",
        "Begins its keys, and so names the fleet (default weir)"},
       {"--drain", &options->drain, "DURATION",
        std::string("How long SIGTERM waits for open connections (default ") + app::kUsualDrain + ")"}});
  command.run = [options, policy] {
    options->sources = policy->sources();
    return app::serve(*options);
  };
  return command;
}

}  // namespace weir::cli
