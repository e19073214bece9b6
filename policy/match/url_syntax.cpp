#include "policy/match/url_syntax.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/url/authority_view.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/url_view.hpp>
#include <string>

#include "base/phrases.hpp"
#include "base/text.hpp"

// Boost.URL keeps to RFC 3986, and real clients do not: they send "|", "{", a stray "%" and UTF-8. So where
// it cannot read a text, it gets a copy with a letter in place of each byte that is not a delimiter, and
// we take the sizes of the parts from that. The forms that nearly every request has are split without it,
// which saves a fortieth of a request's time.
namespace weir::policy {
namespace {

std::string masked(std::string_view text, std::size_t from, std::size_t to, std::string_view delimiters) {
  std::string copy(text);
  for (auto at = from; at < std::min(to, copy.size()); ++at) {
    if (delimiters.find(copy[at]) == npos) copy[at] = 'x';
  }
  return copy;
}

// Version 1.81 ends a host where an address ends: it reads http://10.0.0.1.example.com/ as the host
// 10.0.0.1 with the path ".example.com/". RFC 3986 section 3.3 has no such path.
bool is_misread(const boost::urls::url_view& url) {
  return url.has_authority() && !url.encoded_path().empty() && !url.is_path_absolute();
}

}  // namespace

std::optional<std::uint16_t> parse_port(std::string_view text) {
  const auto number = parse_decimal(text);
  if (!number || *number == 0 || *number > 65535) return std::nullopt;
  return static_cast<std::uint16_t>(*number);
}

std::optional<UrlParts> UrlParts::parse(std::string_view text) {
  text = text.substr(0, text.find('#'));
  const auto colon = text.find(':');
  if (colon == npos) return std::nullopt;
  if (constexpr std::string_view kHttp = "http://"; text.starts_with(kHttp)) {
    const auto end = std::min({text.find('/', kHttp.size()), text.find('?'), text.size()});
    return UrlParts{text.substr(0, colon), text.substr(0, end).substr(kHttp.size()), text.substr(end)};
  }
  std::string copy;
  auto url = boost::urls::parse_uri(text);
  if (!url || is_misread(*url)) url = boost::urls::parse_uri(copy = masked(text, colon + 1, npos, "/?"));
  if (!url) return std::nullopt;

  const auto rest = text.substr(colon + 1);
  if (!url->has_authority()) return UrlParts{text.substr(0, colon), std::nullopt, rest};
  const auto size = url->encoded_authority().size();
  return UrlParts{text.substr(0, colon), rest.substr(2, size), rest.substr(2 + size)};
}

Result<HostPort> HostPort::parse(std::string_view text) {
  // The text is not quoted, as it may hold a password.
  if (text.find('@') != npos) return Error{"a URL must not hold a user name or password"};
  const auto colon = text.find(':', text.starts_with('[') ? text.find(']') : 0);
  if (!text.empty() && !text.starts_with('[') && colon != 0) {
    const auto number = colon == npos ? std::nullopt : parse_port(text.substr(colon + 1));
    if (colon == npos || number) return HostPort{text.substr(0, colon), number};
  }
  std::string copy;
  auto authority = boost::urls::parse_authority(text);
  if (!authority) authority = boost::urls::parse_authority(copy = masked(text, 0, colon, ""));
  if (!authority && text.rfind(':') != colon)
    return Error{fmt::format("\"{}\" is not a host and port; IPv6 needs brackets: [::1]:443", excerpt(text))};

  // RFC 3986 section 3.2.3: an empty port is the scheme's.
  const auto port = authority ? parse_port(authority->port()) : std::nullopt;
  if (!authority || (!port && !authority->port().empty()))
    return Error{fmt::format("\"{}\" needs a port from 1 to 65535", excerpt(text))};
  const auto host = text.substr(0, authority->encoded_host().size());
  if (host.empty()) return Error{fmt::format("\"{}\" has no host", excerpt(text))};
  return HostPort{host, port};
}

}  // namespace weir::policy
