#include "base/units.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "base/phrases.hpp"
#include "base/text.hpp"

namespace weir {
namespace {

struct Unit {
  std::string_view spellings;  // in lower case, with spaces between; "" stands for no unit
  std::uint64_t factor;
};

constexpr std::array kSizeUnits = {
    Unit{" b byte bytes", 1},
    Unit{"k ki kib", 1ULL << 10},
    Unit{"m mi mib", 1ULL << 20},
    Unit{"g gi gib", 1ULL << 30},
    Unit{"t ti tib", 1ULL << 40},
    Unit{"kb kilobyte kilobytes", 1'000},
    Unit{"mb megabyte megabytes", 1'000'000},
    Unit{"gb gigabyte gigabytes", 1'000'000'000},
    Unit{"tb terabyte terabytes", 1'000'000'000'000},
};
// Longest first, with the spelling that format_duration writes in front.
constexpr std::array kTimeUnits = {
    Unit{"w wk week weeks", 604'800'000},     Unit{"d day days", 86'400'000},
    Unit{"h hr hrs hour hours", 3'600'000},   Unit{"m min mins minute minutes", 60'000},
    Unit{"s sec secs second seconds", 1'000}, Unit{"ms msec millisecond milliseconds", 1},
};
constexpr std::array kCountUnits = {Unit{"", 1}, Unit{"k", 1'000}, Unit{"m", 1'000'000}};

constexpr std::uint64_t kMaxAmount = 1ULL << 62;
// A hundred years: deadlines stay within the clock's nanoseconds.
constexpr std::uint64_t kMaxMilliseconds = 100ULL * 365 * 86'400'000;
constexpr std::size_t kMaxFractionDigits = 6;

std::string_view take_while(std::string_view& text, std::string_view characters) {
  const auto taken = text.substr(0, text.find_first_not_of(characters));
  text = trim(text.substr(taken.size()));
  return taken;
}

// A comma is taken only between groups of three digits: "1,5" is a fraction to some people.
std::optional<std::uint64_t> parse_grouped(std::string_view text) {
  const auto groups = split(text, ',');
  std::string digits;
  for (const auto group : groups) {
    const bool first = digits.empty();
    if (groups.size() > 1 &&
        (first ? group.empty() || group.size() > 3 || group[0] == '0' : group.size() != 3)) {
      return std::nullopt;
    }
    digits += group;
  }
  std::erase(digits, '_');
  return parse_decimal(digits);
}

// Reads one number and its unit from the front of lower-case text.
Result<std::uint64_t> take_amount(std::string_view& text, std::span<const Unit> units) {
  const auto number = take_while(text, "0123456789,_.");
  const auto spelling = take_while(text, "abcdefghijklmnopqrstuvwxyz");
  const auto unit = std::find_if(units.begin(), units.end(), [&](const Unit& candidate) {
    const auto spellings = split(candidate.spellings, ' ');
    return std::find(spellings.begin(), spellings.end(), spelling) != spellings.end();
  });
  if (number.empty()) return Error{"a number is missing"};
  if (unit == units.end())
    return Error{spelling.empty() ? "a unit is missing" : "\"" + excerpt(spelling) + "\" is no unit for it"};
  const auto point = number.find('.');
  const auto whole = point == 0 ? 0 : parse_grouped(number.substr(0, point));
  if (!whole && number.find(',') != std::string_view::npos)
    return Error{"a comma may only group thousands, and a fraction takes a point"};
  if (!whole || *whole > kMaxAmount / unit->factor) return Error{"it is too large"};
  if (point == std::string_view::npos) return *whole * unit->factor;

  const auto digits = number.substr(point + 1);
  const auto fraction = parse_decimal(digits);
  // "10.000" of the smallest unit is ten thousand to some people.
  if (unit->factor == 1) return Error{"the point could begin a fraction or group thousands"};
  if (!fraction || digits.size() > kMaxFractionDigits) return Error{"a point takes one to six digits"};
  std::uint64_t scale = 1;
  for (std::size_t i = 0; i < digits.size(); ++i) scale *= 10;
  return *whole * unit->factor + *fraction * unit->factor / scale;
}

std::string normalized(std::string_view text) {
  auto lower = ascii_lower(text);
  for (const std::string_view space : {"\u00a0", "\u202f"}) {
    if (const auto at = lower.find(space); at != std::string::npos) lower.replace(at, space.size(), " ");
  }
  return std::string(trim(lower));
}

Error is_not(std::string_view text, std::string_view kind, std::string_view cause,
             std::string_view examples) {
  return Error{fmt::format("\"{}\" is not {}: {}; write it like {}", excerpt(text), kind, cause, examples)};
}

Result<std::uint64_t> parse_single(std::string_view text, std::span<const Unit> units, std::string_view kind,
                                   std::string_view examples) {
  const auto lower = normalized(text);
  std::string_view rest = lower;
  const auto amount = take_amount(rest, units);
  if (amount && rest.empty()) return *amount;
  return is_not(text, kind, amount ? "more follows the number" : amount.error().message, examples);
}

// The unit as it was typed, if there is only one.
std::string_view only_unit(std::string_view text) {
  return trim(text.substr(std::min(text.find_first_not_of("0123456789,_. "), text.size())));
}

}  // namespace

Result<std::uint64_t> parse_size(std::string_view text) {
  constexpr std::string_view kExamples = "512KiB, 50MB or 1.5GiB";
  if (const auto unit = only_unit(text); unit == "Kb" || unit == "Mb" || unit == "Gb" || unit == "Tb")
    return is_not(text, "a size", "the small b could mean bits", kExamples);
  return parse_single(text, kSizeUnits, "a size", kExamples);
}

Result<std::uint64_t> parse_count(std::string_view text) {
  return parse_single(text, kCountUnits, "a whole number", "500 or 10000");
}

Result<Duration> parse_duration(std::string_view text) {
  if (only_unit(text) == "M")
    return is_not(text, "a duration", "M could mean minutes or months", "10m or 30d");
  const auto lower = normalized(text);
  if (const auto bare = parse_decimal(lower)) {
    if (*bare == 0) return Duration(0);
    return Error{fmt::format("the duration \"{0}\" needs a unit: write {0}s, {0}m or {0}h", lower)};
  }
  std::string_view rest = lower;
  std::uint64_t total = 0;
  do {
    const auto amount = take_amount(rest, kTimeUnits);
    if (!amount) return is_not(text, "a duration", amount.error().message, "90s, 10m or 1h30m");
    if (rest.starts_with(", ")) rest = trim(rest.substr(1));
    total += *amount;
    if (total > kMaxMilliseconds) return Error{fmt::format("\"{}\" is longer than 100 years", excerpt(text))};
  } while (!rest.empty());
  return Duration(total);
}

std::string format_size(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array kNames = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto value = static_cast<double>(bytes) / 1024;
  std::size_t step = 0;
  for (; value >= 1023.95; ++step) value /= 1024;
  auto number = fmt::format("{:.1f}", value);
  if (number.ends_with(".0")) number.resize(number.size() - 2);
  return number + " " + kNames.at(step);
}

std::string format_duration(Duration duration) {
  if (duration.count() <= 0) return "0s";
  auto rest = static_cast<std::uint64_t>(duration.count());
  std::string text;
  for (const auto& unit : std::span(kTimeUnits).subspan(1)) {
    if (rest < unit.factor) continue;
    text += fmt::format("{}{}", rest / unit.factor, unit.spellings.substr(0, unit.spellings.find(' ')));
    rest %= unit.factor;
  }
  return text;
}

}  // namespace weir
