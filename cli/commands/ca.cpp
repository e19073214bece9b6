#include <fmt/core.h>

#include <memory>

#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/key_files.hpp"
#include "proxy/tls/certificate_authority.hpp"

namespace weir::cli {
namespace {

constexpr std::uint64_t kLongestLifetimeInDays = 7300;

struct InitOptions {
  std::optional<std::string> certificate;
  std::optional<std::string> key;
  std::optional<std::string> days;
  std::vector<std::string> only;
};

int init(const InitOptions& options) {
  const auto days = parse_decimal(options.days.value_or("1825")).value_or(0);
  if (days == 0 || days > kLongestLifetimeInDays) throw Failure("--days takes a number from 1 to 7300");
  std::vector<policy::Hostname> domains;
  domains.reserve(options.only.size());
  for (const auto& domain : options.only) domains.push_back(policy::Hostname::parse(domain).value());

  const auto authority = proxy::CertificateAuthority::generate(std::chrono::days(days), domains);
  const auto certificate = options.certificate.value_or("ca.pem");
  const auto key = options.key.value_or("ca.key");
  create_key_files({key, authority.key_pem()}, {certificate, authority.certificate_pem()});

  fmt::print(
      "Made {0} and {1}. Have clients trust {0}, keep {1} from them, and put this in the policy:\n\n"
      "tls:\n  ca: {{cert: {0}, key: {1}}}\n",
      printable(certificate), printable(key));
  return kExitYes;
}

}  // namespace

Command ca_command() {
  const auto options = std::make_shared<InitOptions>();
  Command init_command{
      .name = "init",
      .summary = "Make a CA's certificate and key",
      .examples = "  weir ca init\n  weir ca init --only github.com --cert gate.pem --key gate.key",
      .options = {{"--cert", &options->certificate, "FILE", "Where the certificate goes (default ca.pem)"},
                  {"--key", &options->key, "FILE", "Where the key goes (default ca.key)"},
                  {"--days", &options->days, "N", "How long it is valid (default 1825)"},
                  {"--only", &options->only, "DOMAIN",
                   "Make it valid for this domain and the names below it only; may be repeated"}},
      .run = [options] { return init(*options); }};
  return {.name = "ca",
          .summary = "Make a lasting CA, with which \"weir serve\" can inspect TLS",
          .examples = "  weir ca init",
          .subcommands = {std::move(init_command)}};
}

}  // namespace weir::cli
