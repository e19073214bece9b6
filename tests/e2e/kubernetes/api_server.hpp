#pragma once

#include <gtest/gtest.h>

#include "tests/lab/tls.hpp"
#include "tests/lab/weir.hpp"

namespace weir::lab {

// A real kube-apiserver and etcd in the lab, with RBAC and Pod Security admission. There is no node and no
// controller. The first test that needs it starts it, and all share it.
class ApiServer {
 public:
  static constexpr const char* kName = "kubernetes.default.svc.cluster.local";
  static constexpr const char* kAddress = "10.96.0.1";
  static const ApiServer& shared();

  ApiServer();
  // Under this, kubectl and helm are on the PATH, and act as the cluster's administrator.
  Launch admin(const std::string& input = {}) const;
  const std::string& ca_file() const { return authority_.root().certificate; }

 private:
  Words command() const;

  TempDir folder_;
  Authority authority_;
  Process etcd_, server_;
};

Outcome kubectl(const Words& words, const std::string& input = {});
// On the server, with unknown fields and warnings as errors.
Outcome dry_run(const Words& what, const std::string& input = {});
// One in which a workload that breaks the restricted Pod Security standard gets a warning.
void make_restricted_namespace(const std::string& name);

}  // namespace weir::lab
