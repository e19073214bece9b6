#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tests/lab/weir.hpp"

namespace weir::lab {

// `weir run` with nothing granted unless a test says so, in a working directory and with a home
// folder of its own.
class Workspace {
 public:
  Process start(const Words& flags, const Words& command, Launch launch = {});
  Outcome run(const Words& flags, const Words& command, const Launch& launch = {});
  // Any other subcommand, and any other program, in the same surroundings.
  Outcome weir(const Words& arguments, const Launch& launch = {}) const;
  Outcome outside(const Words& command, const Launch& launch = {}) const;
  Launch surroundings(Launch launch = {}) const;

  // Of the last run.
  Records log() const { return Records(logs_ / std::to_string(runs_)); }
  Json record(const std::string& event) const { return log().await({{"event", event}}); }

  TempDir work, home;

 private:
  TempDir logs_;
  int runs_ = 0;
};

inline Words python(const std::string& program) {
  return {"python3", "-IS", "-c", program};
}

// A system call that the kernel answers without doing it: with an error, as on a machine that lacks
// it, or with success, which takes a protection out behind weir's back.
struct Fake {
  long call = 0;
  int error = 0;
  struct Argument {
    unsigned index;
    std::uint32_t value;
    std::uint32_t mask = ~0U;
  };
  std::optional<Argument> only_if;
};

// The fake holds for every program that `work` starts.
Outcome with_fake(const Fake& fake, const std::function<Outcome()>& work);

Fake no_landlock();
Fake no_nftables();
Fake no_user_namespaces();

}  // namespace weir::lab
