#pragma once

#include "base/result.hpp"
#include "sandbox/channel.hpp"

namespace weir::launcher {

// All that the supervisor and its two processes in the box say to each other. The command never
// holds a channel: they close when it is executed.
enum class BoxMessageKind : std::uint32_t {
  // To the box.
  channels,     // descriptors: the box's ends of the command's channel and of the one for sockets
  blueprint,    // see blueprint.hpp
  content,      // text: what the next files hold
  file,         // text: the path; number: whether it is executable
  environment,  // text: the command's variables, each ended by NUL. No file follows.
  go,
  signal,   // number
  suspend,  // stop every process
  resume,
  finish,  // kill every process
  socket,  // number: the family. The answer has the same kind, and the descriptor.
  // From the box.
  failed,        // text: the step and the reason
  sockets,       // descriptors: one list of netns::SealedNetwork
  denial_file,   // descriptors: the box's kDenialFile, if it has one
  ready,         // descriptors: the root, /proc and, if there is one, the terminal
  confined,      // descriptors: the seccomp listener, if there is one
  not_executed,  // number: errno
  stopped,       // number: the signal
  kept_running,  // while suspended, and has been killed; number: the milliseconds of CPU time allowed
  exited,        // number: the wait status
  finished,      // text: a struct rusage
};
using BoxMessage = sandbox::Message<BoxMessageKind>;
using BoxChannel = sandbox::Channel<BoxMessageKind>;

// Throws a Failure for any other message, with the other end's words if it has failed.
inline BoxMessage expect(const BoxChannel& channel, BoxMessageKind kind) {
  auto message = channel.receive();
  if (message && message->kind == kind) return std::move(*message);
  throw Failure(message && message->kind == BoxMessageKind::failed
                    ? message->text
                    : "the box ended while it was being set up");
}

}  // namespace weir::launcher
