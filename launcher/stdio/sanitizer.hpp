#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace weir::launcher {

// Makes a box's output fit to hand to a model or to show as Markdown: no control sequences, no
// invisible characters, no markup and no links. The result does not depend on how the input is cut.
class Sanitizer {
 public:
  // A longer control sequence ends there, so that an unclosed one hides little.
  static constexpr std::size_t kMaxSequenceBytes = 4096;

  // Holds back at most a few bytes.
  std::string feed(std::string_view bytes);
  std::string finish();

 private:
  enum class State { text, escape, control_sequence, control_string };

  std::string drain(bool at_end);
  bool swallow(char32_t character);
  void emit(char32_t character, std::string_view bytes, std::string& out);

  std::string undecoded_;
  State state_ = State::text;
  std::size_t sequence_bytes_ = 0;
  std::string held_;  // what may be the start of "://"
  std::string last_;  // the last byte of each of the three characters emitted last
  bool after_return_ = false;
};

}  // namespace weir::launcher
