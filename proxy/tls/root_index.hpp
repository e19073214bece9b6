#pragma once

#include <openssl/types.h>

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace weir::proxy {

// The CAs of a bundle, by subject. Parsing all of a distribution's takes tens of milliseconds, so each is
// parsed when an origin first names it. Any thread may call.
class RootIndex {
 public:
  explicit RootIndex(std::string_view bundle_pem);

  // Adds to `store`, which must always be the same, each CA that could vouch for `presented`.
  void add_candidates(const X509& presented, X509_STORE& store);

 private:
  struct Root {
    std::shared_ptr<const X509_NAME> subject;
    std::string der;
  };

  std::mutex mutex_;
  std::vector<Root> waiting_;
};

}  // namespace weir::proxy
