#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tests/lab/files.hpp"
#include "tests/lab/json.hpp"
#include "tests/lab/process.hpp"

// The weir binary, driven from outside as a user would.
namespace weir::lab {

// A policy under which the lab's "public" ranges are public. `network` holds the other keys of that
// section, one a line and not indented; `rest` holds other sections.
//   policy("allow: [a.example]\ntimeouts: {idle: 1s}", "limits: {requests: 3}")
std::string policy(std::string_view network, std::string_view rest = {});

// Runs `weir ARGUMENT...` to its end.
Outcome run_weir(const Words& arguments, const Launch& launch = {});

// An audit log, which may still be growing or not exist yet.
class Records {
 public:
  explicit Records(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  std::string text() const;
  std::vector<Json> all(const Fields& fields = {}) const;
  // The first match, as soon as there is one.
  Json await(const Fields& fields) const;
  // The `end` that belongs to a `connect` or `request`.
  Json await_end(const Json& record) const { return await({{"event", "end"}, {"id", record["id"].text()}}); }
  // Leaves what has been written so far out of later answers.
  void skip_to_end();

 private:
  std::string path_;
  std::size_t start_ = 0;
};

// `weir serve`, listening by the time the constructor returns. Unless `flags` say otherwise, it
// takes a free port of 127.0.0.1 and logs to a file of its own.
class Serve {
 public:
  explicit Serve(std::string_view policy_text, const Words& flags = {}, const Launch& launch = {});
  // Stops it, and fails the test unless it ends with 0.
  ~Serve();

  const std::string& address() const { return address_; }  // ADDR:PORT
  std::string url() const { return "http://" + address_; }
  std::string dns_address() const { return Records(log_.path()).await({{"event", "start"}})["dns"].text(); }
  std::string policy_path() const { return folder_ / "policy.yaml"; }
  Records& log() { return log_; }
  Process& process() { return process_; }
  Outcome stop();

 private:
  TempDir folder_;
  Records log_;
  Process process_;
  std::string address_;
  bool stopped_ = false;
};

// Runs of `weir run` under one policy. Unless Launch::cwd is set they start in work(), which is
// writable in the box. Each run has a log of its own, and log() is the latest.
class Box {
 public:
  explicit Box(std::string_view policy_text, const Words& flags = {});

  Process start(const Words& command, Launch launch = {});
  Outcome run(const Words& command, const Launch& launch = {});

  const TempDir& work() const { return work_; }
  Records& log() { return log_; }

 private:
  TempDir folder_;
  TempDir work_;
  Words flags_;
  Records log_{""};
  int runs_ = 0;
};

}  // namespace weir::lab
