#include "base/text_file.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <boost/locale/encoding_utf.hpp>
#include <cstring>
#include <utility>

#include "base/file.hpp"
#include "base/text.hpp"

namespace weir {
namespace {

// A list may be megabytes long, and is copied only if something in it must change.
std::string replace_all(std::string whole, std::string_view from, std::string_view to) {
  if (whole.find(from) == npos) return whole;
  std::string_view text = whole;
  std::string out;
  for (std::size_t at = 0; (at = text.find(from)) != npos; text.remove_prefix(at + from.size()))
    out.append(text.substr(0, at)).append(to);
  out.append(text);
  return out;
}

std::string replace_odd_spaces(std::string text) {
  return replace_all(replace_all(std::move(text), "\u00a0", " "), kByteOrderMark, "");
}

// The first two bytes name the encoding (YAML 1.2, section 5.2). iconv cannot serve, as it would load
// a module for UTF-16, which neither a static program nor a confined one can.
std::string to_utf8(std::string_view bytes) {
  const bool big_endian = bytes.starts_with("\xfe\xff") || (bytes.size() > 1 && bytes[0] == 0);
  const bool little_endian = bytes.starts_with("\xff\xfe") || (bytes.size() > 1 && bytes[1] == 0);
  if (!big_endian && !little_endian) return std::string(bytes);
  std::u16string units(bytes.size() / 2, 0);
  if (big_endian == (std::endian::native == std::endian::big)) {
    std::memcpy(units.data(), bytes.data(), 2 * units.size());
  } else {
    ::swab(bytes.data(), units.data(), static_cast<ssize_t>(2 * units.size()));
  }
  return boost::locale::conv::utf_to_utf<char>(units, boost::locale::conv::stop);
}

}  // namespace

Result<std::string> decode_verbatim(std::string_view bytes, std::string_view name) {
  const Error not_text{fmt::format("{} is not a text file; save it as UTF-8", name)};
  std::string text;
  try {
    text = to_utf8(bytes);
  } catch (const boost::locale::conv::conversion_error&) {
    return not_text;
  }
  if (text.find('\0') != npos) return not_text;
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  // Text that has twice been converted for Windows has the first of these.
  for (const auto* line_end : {"\r\r\n", "\r\n", "\r"}) text = replace_all(std::move(text), line_end, "\n");
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) return text;
  return replace_stray_bytes(text, [](char) { return std::string(kReplacementCharacter); });
}

std::string with_plain_spaces(std::string_view text) {
  return replace_odd_spaces(std::string(text));
}

Result<std::string> decode_text(std::string_view bytes, std::string_view name) {
  auto text = decode_verbatim(bytes, name);
  if (!text) return text.error();
  return replace_odd_spaces(std::move(*text));
}

std::string replace_stray_bytes(std::string_view text, std::string (*replacement)(char)) {
  std::string out;
  for (;;) {
    const auto* high = std::find_if(text.begin(), text.end(), [](unsigned char c) { return c >= 0x80; });
    out.append(text.begin(), high);
    text = {high, text.end()};
    if (text.empty()) return out;
    const auto length = decode_utf8(text).length;
    out += length == 0 ? replacement(text[0]) : std::string(text.substr(0, length));
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
}

Result<std::string> read_text_file(const std::string& path, std::size_t limit) {
  const auto bytes = read_file(path, limit);
  if (!bytes) return bytes.error();
  return decode_text(*bytes, path);
}

std::string_view take_line(std::string_view& text) {
  const auto line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

std::string_view without_comment(std::string_view line) {
  return trim(line.substr(0, line.find('#')));
}

std::vector<std::string_view> split_words(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> words;
  while (!text.empty()) {
    const auto word = text.substr(0, text.find_first_of(separators));
    if (!word.empty()) words.push_back(word);
    text.remove_prefix(std::min(word.size() + 1, text.size()));
  }
  return words;
}

}  // namespace weir
