#pragma once

#include <string>
#include <vector>

#include "tests/lab/files.hpp"

namespace weir::lab {

// PEM files. Empty paths stand for no TLS.
struct Identity {
  std::string certificate;
  std::string key;
};

// A certificate authority that lasts as long as this object.
class Authority {
 public:
  Authority();

  const Identity& root() const { return root_; }
  // For names, wildcards and addresses. With negative `days` it has expired.
  Identity issue(const std::vector<std::string>& names, int days = 2) const;

 private:
  TempDir folder_;
  Identity root_;
};

}  // namespace weir::lab
