#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/clock.hpp"
#include "base/result.hpp"

namespace weir::app {

using KeyValues = std::vector<std::pair<std::string, std::string>>;
// Gives a variable's value, which is empty if it is not set.
using ReadVariable = std::function<std::string(const std::string& name)>;

// A receiver of OTLP over HTTP.
struct Collector {
  bool is_https = false;
  std::string host;
  std::uint16_t port = 0;
  std::string authority, target;
  KeyValues headers;                 // they may be secret
  std::string ca, certificate, key;  // paths
  bool wants_gzip = false;
  Duration timeout{10'000};
  std::size_t batch_records = 512;

  // From the URL of `--to`, or else from the OTEL_EXPORTER_OTLP_* variables. None if neither names one.
  static Result<std::optional<Collector>> find(const std::optional<std::string>& to,
                                               const ReadVariable& variable);

  // For messages, and so without a query.
  std::string url() const;
};

// "a=1,b=x%20y", as OpenTelemetry's variables have it. The error quotes nothing of it.
Result<KeyValues> parse_key_values(std::string_view text, std::string_view variable);

}  // namespace weir::app
