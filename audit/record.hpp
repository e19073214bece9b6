#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "audit/content_fields.hpp"
#include "base/ip_address.hpp"
#include "policy/decide/reason.hpp"

namespace weir::audit {

constexpr int kRecordVersion = 1;
// Longer text is cut, and ends in an ellipsis.
constexpr std::size_t kMaxFieldBytes = 4096;
// A longer `extra` is left out, and `omitted_bytes` says so.
constexpr std::size_t kMaxExtraBytes = 512 * 1024;
// No record within those limits is longer than this.
constexpr std::size_t kMaxLineBytes = 1024 * 1024;

enum class Event {
  start,
  dns,
  connect,
  request,
  redirect,
  question,  // a request waits for its user
  progress,  // the counts so far of a connection that is still open; its `end` includes them
  end,
  withheld,  // versions of a package that were left out of a registry's answer
  canary,    // one was opened in the box
  sign,      // a request to the box's ssh agent
  exec,
  file,
  limit,
  mcp,  // a call to an MCP server on standard input and output
  reload,
  control,  // an action of `weir ctl`
  checkpoint,
  gap,  // written by the log itself: a time in which it could not be written
  exit,
};
constexpr auto kEventNames = std::to_array<std::string_view>(
    {"start", "dns",      "connect", "request",    "redirect", "question", "progress",
     "end",   "withheld", "canary",  "sign",       "exec",     "file",     "limit",
     "mcp",   "reload",   "control", "checkpoint", "gap",      "exit"});

enum class Via { http, connect, socks, capture, dns };
constexpr std::array<std::string_view, 5> kViaNames = {"http", "connect", "socks", "capture", "dns"};

constexpr std::string_view to_string(Event event) {
  return kEventNames[static_cast<std::size_t>(event)];
}
constexpr std::string_view to_string(Via via) {
  return kViaNames[static_cast<std::size_t>(via)];
}

struct PackageFields {
  std::string ecosystem, name, version;
  std::string sha256;  // of a download that has arrived whole
};

// One line of the log, before the log adds `v`, `seq`, `time`, `run` and `chain`. It owns nothing:
// whatever takes a record has formatted it on return. Empty text, and zero where there is no
// optional, are left out. docs/reference/audit-log.md describes the fields.
//
// An `end` or `progress` repeats `client`, `program`, `host` and `port`, so that it passes the same
// filters as the record that it closes.
struct Record {
  Event event = Event::request;
  std::uint64_t id = 0;
  std::uint64_t previous = 0;  // the id of the request whose redirect led here

  std::string_view client;
  std::string_view token_id;
  std::string_view claims;  // a JSON object, for a decision or a limit
  std::optional<Endpoint> source;
  int pid = 0;
  std::string_view program;
  std::optional<Via> via;

  std::optional<policy::Decision> decision;
  std::optional<policy::Reason> reason;
  std::string_view rule;

  std::string_view host;
  std::uint16_t port = 0;
  std::optional<IpAddress> address;
  std::string_view server_name;
  std::string_view type;
  std::string_view method;
  std::string_view path;  // with its query only under audit.query
  std::uint64_t query_bytes = 0;
  std::string_view location;
  const ContentFields* content = nullptr;
  std::string_view rule_query;  // the `query` option of the rule that decided, joined by "&"
  const PackageFields* package = nullptr;

  unsigned status = 0;
  std::optional<std::uint64_t> bytes_up;
  std::optional<std::uint64_t> bytes_down;
  std::optional<std::uint64_t> duration_ms;
  std::string_view error;
  std::string_view credential;
  std::string_view limit;  // its key in the policy

  std::string_view detail;  // why, in words
  std::string_view hint;    // the flag that would allow it
  std::uint64_t count = 0;
  bool alert = false;      // see is_alert()
  bool quiet = false;      // a denial that `network.quiet` covers
  std::string_view extra;  // more members, from JsonMembers::members()

  bool is_denial() const { return decision == policy::Decision::deny; }
  // Metadata attempts, credential misuse and limits are alerts, whether or not `alert` is set.
  bool is_alert() const;
};

// Writes a record to a log that another process may hold. False if it was not written.
using WriteRecord = std::function<bool(const Record&)>;

// Appends the record's members, from `"event":` on. Allocates only if `out` must grow.
void append_members(std::string& out, const Record& record);

}  // namespace weir::audit
