#include "audit/signature.hpp"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include <charconv>

#include "base/file.hpp"
#include "base/text.hpp"

namespace weir::audit {
namespace {

constexpr std::size_t kMaxKeyFileBytes = 64 * 1024;
constexpr std::size_t kIdBytes = 8;

using Signature = std::array<unsigned char, CheckpointKey::kSignatureHexSize / 2>;
using Context = std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)>;

// The prefix keeps a signature that the same key made for another purpose from passing as one of these.
std::string message_for(const Digest& digest) {
  return fmt::format("weir audit log 1 {}", digest.hex());
}

const unsigned char* bytes_of(const std::string& text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

template <class Read>
EVP_PKEY* read_pem(const std::string& pem, Read read) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> source(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  // The default callback would ask the terminal for a passphrase.
  EVP_PKEY* key = read(source.get(), nullptr, [](char*, int, int, void*) { return -1; }, nullptr);
  ERR_clear_error();
  return key;
}

}  // namespace

Result<CheckpointKey> CheckpointKey::load(const std::string& path, bool needs_private) {
  auto pem = read_file(path, kMaxKeyFileBytes);
  if (!pem) return pem.error();
  EVP_PKEY* found = read_pem(*pem, PEM_read_bio_PrivateKey);
  if (found == nullptr && !needs_private) found = read_pem(*pem, PEM_read_bio_PUBKEY);
  OPENSSL_cleanse(pem->data(), pem->size());

  CheckpointKey key;
  key.key_.reset(found, EVP_PKEY_free);
  std::array<unsigned char, 32> raw{};
  auto size = raw.size();
  if (found == nullptr || EVP_PKEY_get_base_id(found) != EVP_PKEY_ED25519 ||
      EVP_PKEY_get_raw_public_key(found, raw.data(), &size) != 1) {
    return Error{fmt::format("{} is not an Ed25519 {}key in PEM without a passphrase\n"
                             "to make a pair: openssl genpkey -algorithm ed25519 -out audit.key && "
                             "openssl pkey -in audit.key -pubout -out audit.pub",
                             path, needs_private ? "private " : "")};
  }
  key.id_ = to_hex({reinterpret_cast<const char*>(raw.data()), kIdBytes});
  return key;
}

Result<CheckpointKey> CheckpointKey::load_private(const std::string& path) {
  return load(path, true);
}

Result<CheckpointKey> CheckpointKey::load_public(const std::string& path) {
  return load(path, false);
}

std::string CheckpointKey::sign(const Digest& digest) const {
  const auto message = message_for(digest);
  const Context context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  Signature signature{};
  auto size = signature.size();
  if (EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key_.get()) != 1 ||
      EVP_DigestSign(context.get(), signature.data(), &size, bytes_of(message), message.size()) != 1) {
    throw Failure("cannot sign the audit log");
  }
  return to_hex({reinterpret_cast<const char*>(signature.data()), size});
}

bool CheckpointKey::verify(const Digest& digest, std::string_view signature) const {
  if (signature.size() != kSignatureHexSize) return false;
  Signature bytes{};
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const char* pair = signature.data() + 2 * i;
    if (std::from_chars(pair, pair + 2, bytes[i], 16).ptr != pair + 2) return false;
  }
  const auto message = message_for(digest);
  const Context context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  return EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, key_.get()) == 1 &&
         EVP_DigestVerify(context.get(), bytes.data(), bytes.size(), bytes_of(message), message.size()) == 1;
}

}  // namespace weir::audit
