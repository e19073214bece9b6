#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "policy/load/loading.hpp"

namespace weir::policy {
namespace {

// In the order of Mode.
constexpr std::array<std::string_view, 4> kModeNames = {"allowlist", "offline", "public", "observe"};

Mirror read_mirror(const yaml::Node& entry) {
  Mirror mirror{entry.value_of(Hostname::parse(entry.key)), entry.value_of(Url::parse(entry.string()))};
  if (mirror.url.path.find('?') != std::string::npos) entry.fail("a mirror's URL must not have a query");
  if (is_metadata(mirror.url.host)) entry.fail(describe(Reason::metadata));
  if (!mirror.url.path.ends_with('/')) mirror.url.path += '/';
  return mirror;
}

void read_mirrors(const yaml::Node& map, std::vector<Mirror>& mirrors) {
  if (map.entries().size() > kMaxShortList)
    map.fail(fmt::format("there are more than {} mirrors", kMaxShortList));
  for (const auto& entry : map.entries()) {
    auto mirror = read_mirror(entry);
    if (std::any_of(mirrors.begin(), mirrors.end(),
                    [&](const Mirror& other) { return other.host == mirror.host; })) {
      entry.fail(fmt::format("{} has two mirrors; keep one", mirror.host.text()));
    }
    mirrors.push_back(std::move(mirror));
  }
}

}  // namespace

std::string_view to_string(Mode mode) {
  return kModeNames[static_cast<std::size_t>(mode)];
}

std::vector<AddressRange> read_ranges(const yaml::Node& list) {
  std::vector<AddressRange> ranges;
  for (const auto& item : short_list(list))
    ranges.push_back(item.value_of(AddressRange::parse(trim(item.string()))));
  return ranges;
}

Mode read_mode(const yaml::Node& node) {
  return static_cast<Mode>(node.choice(kModeNames));
}

std::vector<yaml::Field> network_fields(NetworkSettings& network) {
  using yaml::Node;
  static constexpr std::array<std::string_view, 2> kRedirects = {"block", "log"};
  const auto duration = [](Duration& target) {
    return [&target](const Node& node) { target = read_duration(node); };
  };
  return {
      {"redirects",
       [&](const Node& node) { network.redirects = static_cast<Redirects>(node.choice(kRedirects)); }},
      {"treat_as_public", [&](const Node& node) { network.treat_as_public = read_ranges(node); }},
      {"resolvers",
       [&](const Node& list) {
         for (const auto& item : short_list(list)) {
           network.resolvers.push_back(item.value_of(Endpoint::parse(trim(item.string()), 53)));
           if (network.resolvers.back().port == 0) item.fail("a resolver's port is from 1 to 65535");
         }
       }},
      {"mirrors", [&](const Node& node) { read_mirrors(node, network.mirrors); }},
      {"timeouts",
       [&timeouts = network.timeouts, duration](const Node& node) {
         node.read({{"connect", duration(timeouts.connect)},
                    {"head", duration(timeouts.head)},
                    {"response", duration(timeouts.response)},
                    {"idle", duration(timeouts.idle)}});
       }},
  };
}

}  // namespace weir::policy
