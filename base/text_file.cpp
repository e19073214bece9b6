#include "base/text_file.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/file.hpp"
#include "base/text.hpp"

namespace weir {
namespace {

void append_utf8(std::string& out, char32_t character) {
  const int followers = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
  out += static_cast<char>((followers == 0 ? 0 : 0xff80 >> followers) | character >> (6 * followers));
  for (int i = followers - 1; i >= 0; --i) out += static_cast<char>(0x80 | (character >> (6 * i) & 0x3f));
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit_at = [&](std::size_t at) -> char32_t {
    if (at + 2 > bytes.size()) return 0xfffd;
    return static_cast<unsigned char>(bytes[at + (big_endian ? 0 : 1)]) << 8 |
           static_cast<unsigned char>(bytes[at + (big_endian ? 1 : 0)]);
  };
  std::string out;
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    auto character = unit_at(at);
    if (character >> 10 == 0xd800 >> 10 && unit_at(at + 2) >> 10 == 0xdc00 >> 10) {
      at += 2;
      character = 0x10000 + ((character & 0x3ff) << 10 | (unit_at(at) & 0x3ff));
    }
    append_utf8(out, character);
  }
  return out;
}

}  // namespace

Result<std::string> decode_text(std::string_view bytes, std::string_view name) {
  // Without a byte-order mark, UTF-16 shows by the zero half of its first character.
  const bool big_endian = bytes.starts_with("\xfe\xff") || (bytes.size() > 1 && bytes[0] == 0);
  const bool little_endian = bytes.starts_with("\xff\xfe") || (bytes.size() > 1 && bytes[1] == 0);
  const auto converted = big_endian || little_endian ? from_utf16(bytes, big_endian) : std::string();
  std::string_view rest = big_endian || little_endian ? converted : bytes;

  std::string text;
  text.reserve(rest.size());
  for (;;) {
    const auto* special = std::find_if(rest.begin(), rest.end(),
                                       [](unsigned char c) { return c >= 0x80 || c == '\r' || c == 0; });
    text.append(rest.begin(), special);
    rest = {special, rest.end()};
    if (rest.empty()) return text;
    if (rest[0] == 0) return Error{fmt::format("{} is not a text file; save it as UTF-8", name)};
    const auto character = decode_utf8(rest);
    if (character.length == 0) {
      text += kReplacementCharacter;
    } else if (character.value == '\r') {
      if (!rest.starts_with("\r\n") && !rest.starts_with("\r\r\n")) text += '\n';
    } else if (character.value == 0xa0) {
      text += ' ';
    } else if (character.value != 0xfeff) {  // also where files were joined
      text += rest.substr(0, character.length);
    }
    rest.remove_prefix(std::max<std::size_t>(character.length, 1));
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
