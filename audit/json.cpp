#include "audit/json.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace weir::audit {
namespace {

constexpr std::array<bool, 256> kPlain = [] {
  std::array<bool, 256> plain{};
  for (int c = ' '; c <= '~'; ++c) plain[c] = c != '"' && c != '\\';
  return plain;
}();

char* write_hex(char* out, std::string_view prefix, std::uint32_t value, int digits) {
  out = std::copy(prefix.begin(), prefix.end(), out);
  for (int shift = (digits - 1) * 4; shift >= 0; shift -= 4) *out++ = "0123456789abcdef"[value >> shift & 15];
  return out;
}

char* write_escape(char* out, char32_t character) {
  if (character < 0x10000) return write_hex(out, "\\u", character, 4);
  out = write_hex(out, "\\u", 0xd800 + ((character - 0x10000) >> 10), 4);
  return write_hex(out, "\\u", 0xdc00 + (character & 0x3ff), 4);
}

}  // namespace

char* write_json_string(char* out, std::string_view text) {
  *out++ = '"';
  for (std::size_t at = 0; at < text.size();) {
    const auto byte = static_cast<unsigned char>(text[at]);
    if (kPlain[byte]) {
      *out++ = text[at++];
      continue;
    }
    const auto [character, length] = decode_utf8(text.substr(at));
    if (length == 0) {
      out = write_hex(out, "\\\\x", byte, 2);
    } else if (byte == '"' || byte == '\\') {
      *out++ = '\\';
      *out++ = text[at];
    } else if (is_invisible(character)) {
      out = write_escape(out, character);
    } else {
      out = std::copy_n(text.data() + at, length, out);
    }
    at += std::max<std::size_t>(length, 1);
  }
  *out++ = '"';
  return out;
}

void append_json_string(std::string& out, std::string_view text) {
  const auto begin = out.size();
  out.resize(begin + text.size() * kMaxEscapeGrowth + 2);
  out.resize(static_cast<std::size_t>(write_json_string(out.data() + begin, text) - out.data()));
}

void JsonMembers::begin(std::string_view name) {
  if (!members_.empty()) members_ += ',';
  append_json_string(members_, name);
  members_ += ':';
}

JsonMembers& JsonMembers::text(std::string_view name, std::string_view value) {
  begin(name);
  append_json_string(members_, value);
  return *this;
}

JsonMembers& JsonMembers::texts(std::string_view name, std::span<const std::string> values) {
  begin(name);
  members_ += '[';
  for (const auto& value : values) {
    if (&value != values.data()) members_ += ',';
    append_json_string(members_, value);
  }
  members_ += ']';
  return *this;
}

JsonMembers& JsonMembers::number(std::string_view name, std::int64_t value) {
  begin(name);
  members_ += std::to_string(value);
  return *this;
}

JsonMembers& JsonMembers::flag(std::string_view name, bool value) {
  begin(name);
  members_ += value ? "true" : "false";
  return *this;
}

JsonMembers& JsonMembers::object(std::string_view name, const JsonMembers& value) {
  begin(name);
  members_ += value.to_object();
  return *this;
}

JsonMembers& JsonMembers::objects(std::string_view name, std::span<const JsonMembers> values) {
  begin(name);
  members_ += '[';
  for (const auto& value : values) {
    if (&value != values.data()) members_ += ',';
    members_ += value.to_object();
  }
  members_ += ']';
  return *this;
}

}  // namespace weir::audit
