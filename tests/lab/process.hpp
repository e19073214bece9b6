#pragma once

#include <sys/types.h>

#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tests/lab/lab.hpp"

namespace weir::lab {

using Words = std::vector<std::string>;
Words operator+(Words front, const Words& back);
inline Words shell(std::string script) {
  return {"sh", "-c", std::move(script)};
}

struct Launch {
  Words env;        // NAME=VALUE, on top of the lab's PATH, HOME and LANG
  std::string cwd;  // by default the caller's
  std::string input;
  bool pty = false;  // a terminal of 24 by 80 for all three streams; what it shows is `out`
  Duration limit = std::chrono::seconds(60);
};

struct Outcome {
  int code = 0;  // 128 + n after signal n
  std::string out;
  std::string err;

  bool mentions(std::string_view text) const;
};
std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

// A program in a session of its own, which is killed with this object and with the thread that
// started it. Its output is collected as it comes. A sanitizer's report in it fails the test.
class Process {
 public:
  explicit Process(const Words& command, const Launch& launch = {});
  Process(Process&&) noexcept;
  ~Process();

  pid_t pid() const;
  bool running() const;
  Outcome so_far() const;

  void write(std::string_view input);
  void close_input();
  void signal(int number) const;
  void resize(unsigned short rows, unsigned short columns) const;

  // Waits for `text` on stdout or stderr, behind what earlier calls found. Throws if the program
  // ends without it.
  void await_output(std::string_view text);
  // Throws if the program outlasts Launch::limit.
  Outcome wait();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Runs to the end, with Launch::input as all of its input.
Outcome run(const Words& command, const Launch& launch = {});
// The same for a step of set-up: returns stdout, and throws unless the exit code is 0.
std::string output_of(const Words& command, const Launch& launch = {});

// The processes below `pid`, parents before their children.
std::vector<pid_t> descendants(pid_t pid);
// A field of /proc/PID/status that is given in kB, such as VmRSS.
long memory_kib(pid_t pid, std::string_view field);

}  // namespace weir::lab
