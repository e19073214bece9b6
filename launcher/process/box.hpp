#pragma once

#include <sys/resource.h>

#include <optional>
#include <vector>

#include "launcher/files/system_paths.hpp"
#include "launcher/process/blueprint.hpp"
#include "launcher/process/init_process.hpp"
#include "netns-setup/sealed_network.hpp"

namespace weir::launcher {

// The supervisor's hold on a box. The steps go in the order below; each throws a Failure, and the
// command has then not run. Nothing in the box outlives this object.
class Box {
 public:
  struct Inside {
    Fd root;
    Fd proc;
    Fd init_io;      // /proc/1/io, which cannot be opened any more
    Fd terminal;     // the master, if the box has one
    Fd listener;     // of seccomp, if there is one
    Fd denial_file;  // open for writing, if there is one
  };

  // The box is built while the caller goes on.
  Box(InitProcess init, Blueprint blueprint);

  netns::SealedNetwork send_provisions(std::vector<PlacedFile> files, const Environment& environment) const;
  // Returns when the command's process is confined, and waits to be executed.
  Inside await_confinement();
  void go() const;

  // Orders go in here, and `stopped` and `exited` come out.
  const BoxChannel& init() const { return init_.channel(); }
  const BoxChannel& sockets() const { return sockets_; }

  // Kills every process and waits until they are gone. Returns what they used.
  rusage finish();
  // After finish(): the errno, if the command could not be executed.
  std::optional<int> exec_error() const;

 private:
  BoxChannel command_;  // with the command's process, until it is executed
  BoxChannel sockets_;  // on which the first process hands out sockets of the box's network
  InitProcess init_;
  Fd init_io_;
};

}  // namespace weir::launcher
