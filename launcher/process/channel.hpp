#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/fd.hpp"

namespace weir::launcher {

// All that the supervisor and its two processes in the box say to each other. The command never
// holds a channel: they close when it is executed.
struct Message {
  enum class Kind : std::uint32_t {
    // To the box.
    file,      // text: path, NUL, content
    variable,  // text: NAME=value
    furnished,
    go,
    signal,   // number
    suspend,  // stop every process
    resume,
    finish,  // kill every process
    socket,  // number: the family. The answer has the same kind, and the descriptor.
    // From the box.
    failed,        // text: the step and the reason
    sockets,       // descriptors: one list of netns::SealedNetwork
    ready,         // descriptors: the root, /proc and, if there is one, the terminal
    confined,      // descriptors: the seccomp listener, if there is one
    not_executed,  // number: errno
    stopped,       // number: the signal
    kept_running,  // while suspended, and has been killed; number: the milliseconds of CPU time allowed
    exited,        // number: the wait status
    finished,      // text: a struct rusage
  };

  Kind kind = Kind::failed;
  int number = 0;
  std::string text;
  std::vector<Fd> descriptors;
};

// One end of a socket pair. Both calls wait.
class Channel {
 public:
  static std::pair<Channel, Channel> pair();

  // False if the other end is gone. Throws a Failure for a message that is too large.
  bool send(const Message& message) const;
  // Nothing if the other end is gone.
  std::optional<Message> receive() const;
  // Throws a Failure for any other, with the other end's words if it has failed.
  Message expect(Message::Kind kind) const;

  int fd() const { return socket_.get(); }
  void close() { socket_.reset(); }

 private:
  Fd socket_;
};

}  // namespace weir::launcher
