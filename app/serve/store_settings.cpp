#include "app/serve/store_settings.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "proxy/limits.hpp"
#include "proxy/store/address.hpp"

namespace weir::app {
namespace {

constexpr const char* kStorePasswordVariable = "WEIR_STORE_PASSWORD";
constexpr std::size_t kLongestStorePassword = 4096, kLongestStorePrefix = 64;

std::string store_password(const std::optional<std::string>& path) {
  const char* variable = std::getenv(kStorePasswordVariable);  // NOLINT(concurrency-mt-unsafe)
  std::string password = variable != nullptr ? variable : "";
  ::unsetenv(kStorePasswordVariable);  // NOLINT(concurrency-mt-unsafe)
  if (!path) return password;
  const auto text = read_file(*path, kLongestStorePassword);
  if (!text) throw Failure("--store-password-file: " + text.error().message);
  password = text->substr(0, text->find_last_not_of("\r\n") + 1);
  if (password.empty()) throw Failure("--store-password-file: " + *path + " is empty");
  return password;
}

}  // namespace

std::optional<proxy::StoreSettings> store_settings(const ServeOptions& options) {
  if (!options.store) {
    if (options.store_password_file || options.store_ca || options.store_prefix)
      throw Failure("--store-password-file, --store-ca and --store-prefix need --store");
    return std::nullopt;
  }
  const auto address = proxy::StoreAddress::parse(*options.store).value();
  proxy::StoreSettings settings{*options.store, options.store_prefix.value_or("weir"),
                                store_password(options.store_password_file)};
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  if (settings.prefix.empty() || settings.prefix.size() > kLongestStorePrefix ||
      !std::ranges::all_of(settings.prefix, is_plain))
    throw Failure(R"(--store-prefix takes up to 64 letters, digits, ".", "-" and "_")");
  if (options.store_ca) {
    if (!address.uses_tls) throw Failure("--store-ca is for TLS; write the store's URL with rediss://");
    settings.trust = {*options.store_ca};
    if (const auto read = settings.files.read(*options.store_ca, proxy::limits::kPemFileBytes); !read)
      throw Failure("--store-ca: " + read.error().message);
  }
  return settings;
}

}  // namespace weir::app
