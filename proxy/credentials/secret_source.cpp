#include "proxy/credentials/secret_source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/file.hpp"
#include "base/text.hpp"
#include "proxy/limits.hpp"

namespace weir::proxy {
namespace {

using Source = policy::Credential::Source;

Result<std::string> read_source(const Source& source, const RunCommand& run, const std::stop_token& stop) {
  if (source.kind == Source::Kind::command) return run(source.command, "", stop);
  if (source.kind == Source::Kind::file) return read_file(source.name, limits::kSecretBytes);
  if (const char* value = std::getenv(source.name.c_str())) return std::string(value);
  return Error{fmt::format("the variable {} is not set; export it before you start weir", source.name)};
}

}  // namespace

Result<std::string> fetch_secret(const policy::Credential& credential, const RunCommand& run,
                                 const std::stop_token& stop) {
  const auto problem = [&](std::string_view what) {
    return Error{fmt::format("{}: credential {}: {}", credential.origin, credential.name, what)};
  };
  const auto text = read_source(credential.from, run, stop);
  if (!text) return problem(text.error().message);

  std::string_view secret = *text;
  if (secret.starts_with("\xef\xbb\xbf")) secret.remove_prefix(3);
  secret = trim(secret);
  if (secret.empty()) return problem("the secret is empty");
  if (secret.size() < limits::kShortestSecret || secret.size() > limits::kSecretBytes) {
    return problem("a secret must be from 4 bytes to 16 KiB long");
  }
  // A line end in it would start a header field of its own.
  if (std::any_of(secret.begin(), secret.end(), [](unsigned char c) { return c < ' ' || c == 0x7f; })) {
    return problem("the secret must be one line of UTF-8 without control characters");
  }
  return std::string(secret);
}

}  // namespace weir::proxy
