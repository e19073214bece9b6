#pragma once

#include "policy/decide/lease.hpp"
#include "proxy/store/resp.hpp"

// The one call that a gate makes to its store. It is a script, so that each call is atomic.
namespace weir::proxy {

constexpr std::size_t kLinesInOneSync = 1000;

std::string sync_script();

struct SyncRequest {
  // Names one life of the store's data. If the store has another by now, it does nothing but say so.
  std::string epoch;
  std::size_t lines_read = 0;
  bool is_tick = false;
  std::vector<std::string> lines;  // of SharedContainment, to be added
  std::vector<policy::LeaseOrder> orders;

  RespWords to_command(const std::string& script_id, const std::string& prefix) const;
};

struct SyncReply {
  std::string epoch;
  bool is_paused = false;
  std::vector<std::string> lines;   // those after `lines_read`
  std::vector<std::string> scarce;  // on a tick, the keys of budgets that are running out
  std::vector<policy::LeaseAnswer> answers;

  static Result<SyncReply> parse(const RespWords& words, const SyncRequest& request);
};

}  // namespace weir::proxy
