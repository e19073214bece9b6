#pragma once

#include <optional>
#include <string>
#include <vector>

#include "policy/policy.hpp"

namespace weir::app {

// The flags of `weir serve`, as typed.
struct ServeOptions {
  policy::PolicySources sources;
  std::vector<std::string> listen;
  std::vector<std::string> listen_tls;
  std::vector<std::string> dns;
  std::vector<std::string> balancers;
  std::vector<std::string> labels;
  std::optional<std::string> tls_cert;
  std::optional<std::string> tls_key;
  std::optional<std::string> client_ca;
  std::optional<std::string> log;
  std::optional<std::string> threads;
  std::optional<std::string> metrics;
  std::optional<std::string> control;
  std::optional<std::string> state;
  std::optional<std::string> store;
  std::optional<std::string> store_password_file;
  std::optional<std::string> store_ca;
  std::optional<std::string> store_prefix;
  std::optional<std::string> drain;
  std::optional<std::string> netns;
  bool capture = false;
  bool anonymous = false;

  std::vector<std::string> tls_files() const {
    std::vector<std::string> files;
    for (const auto& file : {tls_cert, tls_key, client_ca}) {
      if (file) files.push_back(*file);
    }
    return files;
  }
};

}  // namespace weir::app
