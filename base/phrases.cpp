#include "base/phrases.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/text.hpp"

namespace weir {
namespace {

constexpr std::size_t kMaxExcerpt = 100;

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const auto replaced = diagonal + (ascii_lower(letter) == ascii_lower(b[i - 1]) ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string excerpt(std::string_view text) {
  if (text.size() <= kMaxExcerpt) return printable(text);
  auto size = kMaxExcerpt;
  while (size > 0 && (static_cast<unsigned char>(text[size]) & 0xc0) == 0x80) --size;
  return printable(text.substr(0, size)) + "...";
}

std::string suggest(std::string_view word, std::span<const std::string_view> known) {
  word = word.substr(0, kMaxExcerpt);
  std::string_view nearest;
  std::size_t least = std::max<std::size_t>(2, word.size() / 3) + 1;
  std::string all;
  for (const auto candidate : known) {
    all.append(all.empty() ? "" : ", ").append(candidate);
    auto distance = edit_distance(word, candidate);
    if (word.size() > 2 && (word.starts_with(candidate) || candidate.starts_with(word))) {
      distance = std::min<std::size_t>(distance, 2);
    }
    if (distance < least && distance < word.size()) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest.empty() ? "use one of: " + all : "did you mean \"" + std::string(nearest) + "\"?";
}

}  // namespace weir
