#include "app/export/collector.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "policy/match/host.hpp"
#include "policy/match/path.hpp"
#include "policy/match/url_syntax.hpp"
#include "proxy/codec/message.hpp"

namespace weir::app {
namespace {

constexpr std::string_view kLogsPath = "/v1/logs";
constexpr std::uint64_t kMaxOtelNumber = 3'600'000;

struct OtelSetting {
  std::string name, value;

  Error bad(std::string_view cure) const { return {fmt::format("{} is \"{}\"; {}", name, value, cure)}; }
  Result<std::uint64_t> number_or(std::uint64_t otherwise) const {
    const auto number = value.empty() ? otherwise : parse_decimal(value).value_or(0);
    if (number == 0 || number > kMaxOtelNumber)
      return bad(fmt::format("give a number from 1 to {}", kMaxOtelNumber));
    return number;
  }
};

bool is_visible_ascii(char c) {
  return c > ' ' && c < 0x7f;
}

// The URL is not quoted, since it may hold a password.
Result<> read_collector_url(Collector& collector, const OtelSetting& url, bool is_base) {
  const auto parts = policy::UrlParts::parse(url.value);
  if (!parts || !parts->authority || (parts->scheme != "http" && parts->scheme != "https") ||
      !std::ranges::all_of(url.value, is_visible_ascii))
    return Error{url.name + " must be a URL such as http://collector:4318 or https://collector.example"};
  if (parts->authority->find('@') != npos)
    return Error{url.name +
                 " takes no user or password; put an Authorization header in OTEL_EXPORTER_OTLP_HEADERS"};
  const auto place = policy::HostPort::parse(*parts->authority);
  const auto host = place ? policy::Host::parse(place->host) : place.error();
  if (!host) return Error{url.name + ": " + host.error().message};
  collector.is_https = parts->scheme == "https";
  collector.host = place->host;
  collector.port = place->port.value_or(collector.is_https ? 443 : 80);
  collector.authority = *parts->authority;
  std::string path(parts->target.substr(0, parts->target.find('?')));
  const auto query = parts->target.substr(path.size());
  if (is_base && path.ends_with('/')) path.pop_back();
  if (is_base && !path.ends_with(kLogsPath)) path += kLogsPath;
  collector.target = (path.empty() ? "/" : path).append(query);
  return {};
}

Result<> read_collector_headers(Collector& collector, const OtelSetting& setting) {
  auto headers = parse_key_values(setting.value, setting.name);
  if (!headers) return headers.error();
  const auto breaks_name = [](char c) { return !is_visible_ascii(c) || c == ':'; };
  const auto breaks_value = [](unsigned char c) { return c < ' ' || c == 0x7f; };
  for (const auto& [name, value] : *headers) {
    if (std::ranges::any_of(name, breaks_name) || std::ranges::any_of(value, breaks_value))
      return Error{setting.name + " has a line end or another character that a header cannot hold"};
  }
  collector.headers = std::move(*headers);
  return {};
}

}  // namespace

Result<KeyValues> parse_key_values(std::string_view text, std::string_view variable) {
  KeyValues pairs;
  for (const auto item : proxy::list_items(trim(text))) {
    const auto equals = item.find('=');
    if (equals == npos || trim(item.substr(0, equals)).empty())
      return Error{fmt::format("{} must be KEY=VALUE,KEY=VALUE, with %2C for a comma in a value", variable)};
    pairs.emplace_back(trim(item.substr(0, equals)), policy::percent_decoded(trim(item.substr(equals + 1))));
  }
  return pairs;
}

Result<std::optional<Collector>> Collector::find(const std::optional<std::string>& to,
                                                 const ReadVariable& variable) {
  const auto named = [&](const std::string& name) { return OtelSetting{name, variable(name)}; };
  const auto setting = [&](const std::string& name) {
    auto for_logs = named("OTEL_EXPORTER_OTLP_LOGS_" + name);
    return for_logs.value.empty() ? named("OTEL_EXPORTER_OTLP_" + name) : for_logs;
  };
  const auto url = to ? OtelSetting{"--to", *to} : setting("ENDPOINT");
  if (!to && url.value.empty()) return std::optional<Collector>();

  Collector collector;
  const bool is_base = url.name != "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT";
  if (const auto read = read_collector_url(collector, url, is_base); !read) return read.error();
  if (const auto read = read_collector_headers(collector, setting("HEADERS")); !read) return read.error();
  // A port that takes protobuf over HTTP takes JSON too.
  if (const auto protocol = setting("PROTOCOL");
      !to && !protocol.value.empty() && !protocol.value.starts_with("http/"))
    return protocol.bad(
        "weir sends OTLP over HTTP, so name the collector's HTTP port, usually 4318, with --to");
  const auto compression = setting("COMPRESSION");
  collector.wants_gzip = compression.value == "gzip";
  if (!collector.wants_gzip && !compression.value.empty() && compression.value != "none")
    return compression.bad("give gzip or none");
  const auto timeout = setting("TIMEOUT").number_or(static_cast<std::uint64_t>(collector.timeout.count()));
  const auto records = named("OTEL_BLRP_MAX_EXPORT_BATCH_SIZE").number_or(collector.batch_records);
  if (!timeout || !records) return timeout ? records.error() : timeout.error();
  collector.timeout = Duration(*timeout);
  collector.batch_records = *records;
  collector.ca = setting("CERTIFICATE").value;
  collector.certificate = setting("CLIENT_CERTIFICATE").value;
  collector.key = setting("CLIENT_KEY").value;
  if (collector.certificate.empty() != collector.key.empty())
    return Error{
        "set both OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY, or neither"};
  return std::optional(std::move(collector));
}

std::string Collector::url() const {
  return fmt::format("{}://{}{}", is_https ? "https" : "http", authority, target.substr(0, target.find('?')));
}

}  // namespace weir::app
