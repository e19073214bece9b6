#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "audit/record.hpp"
#include "audit/runs.hpp"
#include "launcher/canaries/canaries.hpp"
#include "launcher/files/plan.hpp"
#include "launcher/files/scratch.hpp"
#include "launcher/files/system_paths.hpp"
#include "launcher/limits/limits.hpp"
#include "launcher/observe/call_watcher.hpp"
#include "launcher/observe/owners.hpp"
#include "launcher/process/init_process.hpp"
#include "launcher/publisher.hpp"
#include "launcher/screen/keys.hpp"
#include "netns-setup/sealed_network.hpp"

namespace weir::launcher {

class Prompt;

struct Launch {
  HostSystem host;
  FilePlan files;
  audit::Run run;
  std::vector<std::string> command;
  policy::ResourceLimits limits;
  std::vector<std::uint16_t> host_ports;
  std::vector<PublishedPort> published;
  bool sanitize = false;
  Canaries canaries;
  HotKey hot_key;
  int ssh_agent = -1;  // a Unix socket, which is bound to kSshAgentPath in the box
  // Of the lasting home, if the plan has one.
  std::string home_name;
  HomeSize home_size;
  bool diverts_streams = false;  // see Streams::take_diverted()
};

// What differs from one machine to the next. The namespaces, seccomp, no_new_privs and the loss of
// all capabilities do not: without them the command is not run.
struct Protections {
  std::string no_capture;  // why capture is off; empty when it is on
  int landlock_abi = 0;
  bool observes_calls = false;
  std::vector<Limit> limits;
  bool nested = false;
};

struct BoxOutcome {
  std::optional<int> wait_status;  // the command's, unless a limit ended it first
  std::optional<int> exec_error;   // errno, if it could not be executed
  std::vector<Limit> hits;
  Duration duration{};
  Usage usage;
  std::uint64_t executed = 0;
  std::string last_output;  // the end of what passed through weir
  std::string undelivered;  // for stderr, once the run is on record: its reader may have stalled
  DroppedFiles dropped;
  std::string error;            // how weir itself failed
  bool was_terminated = false;  // by a SIGTERM, while it waited for the reader of the output

  int exit_code() const;  // weir's
};

// A BoxSupervisor blocks the signals that it passes on. Once it is gone, this lets SIGTERM end weir again.
void let_next_sigterm_through();

// Runs one box from outside: its streams, signals, limits and `exec` and `limit` records. The steps
// go in the order below, on the thread that began the program. Each may throw a Failure.
class BoxSupervisor {
 public:
  // `launch` and `owners` must outlive it.
  BoxSupervisor(const Launch& launch, audit::WriteRecord write_record, SocketOwners& owners,
                InitProcess init);
  ~BoxSupervisor();

  // Returns the box's listeners, for a gate.
  netns::SealedNetwork provision(std::vector<PlacedFile> files, Environment environment);
  std::vector<Fd> take_diverted_streams();
  // Returns when the command is ready to be executed.
  Protections await_confinement(ExecListener on_exec = {});
  // The box's kDenialFile, open for writing; nothing if a grant has taken its place.
  Fd take_denial_file();

  // Offers one more port of the box on the host. Any thread may call it, after provision().
  Result<> publish(PublishedPort port);
  // Shuts the published ports, or opens them again. Any thread may call it.
  void set_quarantined(bool is_quarantined);

  // Lets the command run, and returns when nothing in the box is alive. If the box fails meanwhile, or
  // the descriptor `gate_ended` becomes readable, the box is ended and the outcome has the error.
  // `prompt` must be null unless can_prompt().
  BoxOutcome run(int gate_ended, Prompt* prompt = nullptr);
  // Whether the user's terminal can show a prompt that the box cannot reach.
  bool can_prompt() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::launcher
