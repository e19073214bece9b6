#include "launcher/stdio/sanitizer.hpp"

#include <utility>

#include "base/text.hpp"

namespace weir::launcher {
namespace {

constexpr char32_t kEscape = 0x1b, kBell = 0x07;
constexpr char32_t kCsi = 0x9b, kStringEnd = 0x9c, kOsc = 0x9d;
constexpr char32_t kReplacement = 0xfffd;
constexpr std::size_t kLongestCharacter = 4;

bool is_continuation(char byte) {
  return (static_cast<unsigned char>(byte) & 0xc0) == 0x80;
}

bool may_be_incomplete(std::string_view bytes) {
  if (bytes.size() >= kLongestCharacter) return false;
  for (const char byte : bytes.substr(1)) {
    if (!is_continuation(byte)) return false;
  }
  return true;
}

// What stands for `character` behind `last`, if it would open markup or a link there.
std::string_view neutral(char32_t character, std::string_view last) {
  switch (character) {
    case '<':
      return "&lt;";
    case '>':
      return "&gt;";
    case '(':
      return last.ends_with(']') ? "\\(" : "";
    case '[':
      return last.ends_with('!') || last.ends_with(']') ? "\\[" : "";
    case '`':  // a fence would close the one that the output is quoted in
      return last.ends_with("``") ? "\\`" : "";
    case '~':
      return last.ends_with("~~") ? "\\~" : "";
    case '.':
      return equals_ignoring_case(last, "www") ? "[.]" : "";
    default:
      return "";
  }
}

}  // namespace

std::string Sanitizer::feed(std::string_view bytes) {
  undecoded_ += bytes;
  return drain(false);
}

std::string Sanitizer::finish() {
  auto out = drain(true);
  out += held_;
  held_.clear();
  return out;
}

std::string Sanitizer::drain(bool at_end) {
  std::string out;
  std::string_view rest = undecoded_;
  while (!rest.empty()) {
    const auto [character, length] = decode_utf8(rest);
    if (length == 0 && !at_end && may_be_incomplete(rest)) break;
    if (!swallow(length == 0 ? kReplacement : character)) {
      emit(length == 0 ? kReplacement : character, length == 0 ? "\xef\xbf\xbd" : rest.substr(0, length),
           out);
    }
    rest.remove_prefix(length == 0 ? 1 : length);
  }
  undecoded_ = std::string(rest);
  return out;
}

// The sequences of ECMA-48.
bool Sanitizer::swallow(char32_t character) {
  if (character == kEscape || character == kCsi || character == kOsc) {
    state_ = character == kEscape ? State::escape
             : character == kCsi  ? State::control_sequence
                                  : State::control_string;
    sequence_bytes_ = 0;
    return true;
  }
  if (state_ == State::text) return false;
  const bool ascii = character >= ' ' && character <= '~';
  if (character == '\n' || ++sequence_bytes_ > kMaxSequenceBytes ||
      (!ascii && state_ != State::control_string)) {
    state_ = State::text;
    return false;
  }
  if (state_ == State::control_string) {
    if (character == kBell || character == kStringEnd) state_ = State::text;
  } else if (state_ == State::control_sequence) {
    if (character >= '@') state_ = State::text;
  } else if (character == '[') {
    state_ = State::control_sequence;
  } else if (std::string_view("]PX^_").find(static_cast<char>(character)) != std::string_view::npos) {
    state_ = State::control_string;
  } else if (character >= '0') {
    state_ = State::text;
  }
  return true;
}

void Sanitizer::emit(char32_t character, std::string_view bytes, std::string& out) {
  const bool line_end = character == '\n' || character == '\r';
  if (!line_end && character != '\t' && is_invisible(character)) return;
  // A carriage return would let a line overwrite itself. It ends the line instead.
  const bool repeated = line_end && after_return_;
  after_return_ = character == '\r';
  if (repeated) return;

  if (character == '/' && !held_.empty()) {
    held_ += '/';
    if (held_ == "://") out += "[:]" + std::exchange(held_, {}).substr(1);
  } else {
    out += std::exchange(held_, {});
    if (character == ':' && last_.ends_with(']')) out += '\\';  // "[name]: target" defines a link
    if (character == ':') {
      held_ = ":";
    } else {
      // What follows is judged behind the replacement, which may itself end in "]".
      if (const auto replacement = neutral(character, last_); !replacement.empty()) bytes = replacement;
      out += line_end ? "\n" : bytes;
    }
  }
  last_ += bytes.back();
  if (last_.size() > 3) last_.erase(0, 1);
}

}  // namespace weir::launcher
