#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "audit/chain.hpp"
#include "base/result.hpp"

struct evp_pkey_st;

namespace weir::audit {

// An Ed25519 key, read from PEM, that signs or checks a point in a chain.
class CheckpointKey {
 public:
  static constexpr std::size_t kSignatureHexSize = 128;

  static Result<CheckpointKey> load_private(const std::string& path);
  // Takes a private key too, for its public half.
  static Result<CheckpointKey> load_public(const std::string& path);

  // The first 16 hex digits of the public key.
  const std::string& id() const { return id_; }

  // In hex.
  std::string sign(const Digest& digest) const;
  bool verify(const Digest& digest, std::string_view signature) const;

 private:
  CheckpointKey() = default;
  static Result<CheckpointKey> load(const std::string& path, bool needs_private);

  std::shared_ptr<evp_pkey_st> key_;
  std::string id_;
};

}  // namespace weir::audit
