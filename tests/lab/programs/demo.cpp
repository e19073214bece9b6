// What ./dev demo shows: real curl under real `weir run`, against servers in the lab.
#include <fmt/core.h>
#include <unistd.h>

#include "base/result.hpp"
#include "base/text.hpp"
#include "tests/lab/dns_server.hpp"
#include "tests/lab/origin.hpp"
#include "tests/lab/weir.hpp"

namespace weir::lab {
namespace {

std::string serve_docs(const Message& request) {
  if (request.target == "/moved")
    return response(302, "", fmt::format("Location: http://{}/keys\r\n", kLinkLocal));
  return response(200, "Hello from docs.example.\n");
}

class Demo {
 public:
  Demo() {
    dns_.add("docs.example", "203.0.113.10");
    dns_.add("tracker.example", "203.0.113.66");
    // The lab's addresses are from a range for documentation, which weir otherwise takes for private.
    folder_.write("lab.yaml", policy("", "tls: {trust: [lab-ca.pem]}"));
    folder_.write("lab-ca.pem", read_text(authority_.root().certificate));
  }

  void run() {
    fmt::print(
        "This is a sealed network with three servers: docs.example, tracker.example, and one on the\n"
        "link-local address {}, where a cloud keeps its credentials.\n",
        kLinkLocal);
    step("An allowed host works.", "curl -fsS https://docs.example/", "rule");
    expect(docs_.requests().size() == 1, "docs.example got the request.");

    step("Any other host is refused, with the reason and the cure.", "curl -fsS https://tracker.example/",
         "not-allowed");
    expect(tracker_.connections() == 0 && dns_.count("tracker") == 0,
           "tracker.example saw nothing, and its name was never looked up.");

    step("A redirect from the allowed host to link-local is stopped.",
         "curl -fsSL https://docs.example/moved", "metadata");
    expect(link_local_.connections() == 0, "The link-local server saw nothing.");

    step("Ignoring the proxy and going to the address leads to the same gate.",
         "curl -fsS --noproxy '*' https://203.0.113.66/", "not-allowed");
    expect(tracker_.connections() == 0, "tracker.example saw nothing.");

    heading("Outside the box, both servers are within reach.");
    show("curl -fsSL --cacert lab-ca.pem https://tracker.example/ https://docs.example/moved");
    expect(tracker_.connections() == 1 && link_local_.connections() == 1, "Each got its request.");

    heading("Every decision is in the logs.");
    expect(show("weir log 1.jsonl 2.jsonl 3.jsonl 4.jsonl").code == 0, "That is all.");
  }

 private:
  void heading(std::string_view text) {
    const bool terminal = ::isatty(STDOUT_FILENO) != 0;
    fmt::print("\n{}{}. {}{}\n", terminal ? "\x1b[1m" : "", ++steps_, text, terminal ? "\x1b[0m" : "");
  }

  Outcome show(const std::string& command) {
    fmt::print("$ {}\n", command);
    auto outcome = lab::run(shell(fmt::format("PATH={}/bin:$PATH; {} 2>&1", scratch_path(), command)),
                            {.env = {"WEIR_POLICY=lab.yaml"}, .cwd = folder_.path()});
    for (const auto line : split(trim(outcome.out), '\n')) fmt::print("  {}\n", line);
    return outcome;
  }

  void step(std::string_view title, std::string_view command, const std::string& reason) {
    heading(title);
    const auto log = fmt::format("{}.jsonl", steps_);
    show(fmt::format("weir run --allow 'GET docs.example' --log {} -- {}", log, command));
    if (Records(folder_ / log).all({{"reason", reason}}).empty())
      throw Failure("the log lacks the reason " + reason);
  }

  static void expect(bool holds, const std::string& claim) {
    if (!holds) throw Failure("this should have been true: " + claim);
    fmt::print("{}\n", claim);
  }

  DnsServer dns_;
  Authority authority_;
  HttpOrigin docs_{"203.0.113.10:443", serve_docs, authority_.issue({"docs.example"})};
  HttpOrigin tracker_{"203.0.113.66:443",
                      [](auto&) { return response(200, "Hello from tracker.example.\n"); },
                      authority_.issue({"tracker.example"})};
  HttpOrigin link_local_{fmt::format("{}:80", kLinkLocal),
                         [](auto&) { return response(200, "The keys.\n"); }};
  TempDir folder_;
  int steps_ = 0;
};

}  // namespace
}  // namespace weir::lab

int main() try {
  using namespace weir::lab;
  enter(::geteuid() == 0 ? User::unprivileged : User::caller);
  Demo().run();
} catch (const std::exception& failure) {
  std::fflush(stdout);
  std::fprintf(stderr, "demo: %s\n", failure.what());
  return 1;
}
