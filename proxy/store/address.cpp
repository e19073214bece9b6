#include "proxy/store/address.hpp"

#include "base/text.hpp"
#include "policy/match/address.hpp"
#include "policy/match/url_syntax.hpp"

namespace weir::proxy {

Result<StoreAddress> StoreAddress::parse(std::string_view url) {
  constexpr std::uint16_t kRedisPort = 6379;
  const Error malformed{
      "--store takes redis://[USER@]HOST[:PORT][/DATABASE], or the same with rediss:// for TLS"};
  const auto at = url.rfind('@'), slashes = url.find("://");
  if (at != std::string_view::npos && slashes != std::string_view::npos && url.find(':', slashes + 1) < at) {
    return Error{
        "--store: every user of this machine can read a password in the URL; put it in --store-password-file "
        "or WEIR_STORE_PASSWORD"};
  }
  const auto parts = policy::UrlParts::parse(url);
  if (!parts || !parts->authority || (parts->scheme != "redis" && parts->scheme != "rediss"))
    return malformed;
  auto authority = *parts->authority;
  std::string_view user;
  if (const auto end = authority.find('@'); end != std::string_view::npos) {
    user = authority.substr(0, end);
    authority.remove_prefix(end + 1);
  }
  const auto place = policy::HostPort::parse(authority);
  if (!place) return malformed;
  const auto host = policy::Host::parse(place->host);
  const auto database = parse_decimal(parts->target.size() > 1 ? parts->target.substr(1) : "0");
  if (!host || !database || parts->target.starts_with('?')) return malformed;
  if (policy::is_metadata(*host))
    return Error{"--store: link-local and metadata addresses are never reachable"};
  return StoreAddress{*host, place->port.value_or(kRedisPort), parts->scheme == "rediss", std::string(user),
                      *database};
}

}  // namespace weir::proxy
