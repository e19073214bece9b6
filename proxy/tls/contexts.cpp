#include "proxy/tls/contexts.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <span>

#include "base/diagnostics.hpp"
#include "proxy/limits.hpp"
#include "proxy/tls/root_index.hpp"
#include "proxy/tls/system_roots.hpp"

namespace weir::proxy {
namespace {

constexpr std::chrono::days kLeafLifetime{7};
constexpr std::chrono::days kLeafRenewal{1};
constexpr std::string_view kBothVersions = "\x02h2\x08http/1.1";

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

Owned<SSL_CTX> new_context(const SSL_METHOD* method) {
  Owned<SSL_CTX> context(SSL_CTX_new(method));
  require_openssl(context != nullptr, "cannot set up TLS");
  if (SSL_CTX_get_min_proto_version(context.get()) < TLS1_2_VERSION) {
    SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  }
  // Many peers close without close_notify. HTTP's own framing shows whether a message is whole.
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_CTX_set_read_ahead(context.get(), 1);
  // Some systems put P-384 first, which costs ten times as much.
  if (SSL_CTX_set1_groups_list(context.get(), "?*X25519MLKEM768:*X25519:P-256:P-384:P-521") != 1) {
    SSL_CTX_set1_groups_list(context.get(), "X25519:P-256:P-384:P-521");  // before OpenSSL 3.5
  }
  ERR_clear_error();
  return context;
}

int choose_protocol(SSL*, const unsigned char** chosen, unsigned char* size, const unsigned char* offered,
                    unsigned offered_size, void*) {
  unsigned char* match = nullptr;
  if (SSL_select_next_proto(&match, size, bytes_of(kBothVersions), kBothVersions.size(), offered,
                            offered_size) != OPENSSL_NPN_NEGOTIATED) {
    return SSL_TLSEXT_ERR_NOACK;
  }
  *chosen = match;
  return SSL_TLSEXT_ERR_OK;
}

// The slot of a context in which it keeps its RootIndex, and from which it frees it.
int slot_of_roots() {
  static const int index = SSL_CTX_get_ex_new_index(
      0, nullptr, nullptr, nullptr,
      [](void*, void* kept, CRYPTO_EX_DATA*, int, long, void*) { delete static_cast<RootIndex*>(kept); });
  return index;
}

int verify_origin(X509_STORE_CTX* check, void* roots) {
  const auto* presented = X509_STORE_CTX_get0_untrusted(check);  // the origin's own comes first
  for (int index = 0; index < sk_X509_num(presented); ++index) {
    static_cast<RootIndex*>(roots)->add_candidates(*sk_X509_value(presented, index),
                                                   *X509_STORE_CTX_get0_store(check));
  }
  return X509_verify_cert(check) == 1 ? 1 : 0;
}

template <class Map>
void make_room(Map& cache, std::size_t most) {
  if (cache.size() >= most) cache.erase(cache.begin());
}

}  // namespace

TlsServer::TlsServer(CertificateAuthority authority) : authority_(std::move(authority)) {}

void TlsServer::set_up() {
  auto context = new_context(TLS_server_method());
  leaf_key_ = CertificateAuthority::generate_key();
  SSL_CTX_set_alpn_select_cb(context.get(), choose_protocol, nullptr);
  // Tickets let clients resume without a table here that they could fill.
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context.get(), 1);
  SSL_CTX_set_mode(context.get(), SSL_MODE_NO_AUTO_CHAIN);
  for (const auto& certificate : authority_.chain()) {
    if (X509_self_signed(certificate.get(), 0) == 1) continue;
    X509_up_ref(certificate.get());
    SSL_CTX_add_extra_chain_cert(context.get(), certificate.get());
  }
  context_ = std::move(context);
}

Owned<SSL> TlsServer::new_connection(const policy::Host& host) {
  const std::lock_guard lock(mutex_);
  if (!context_) set_up();
  const auto name = host.to_string();
  auto leaf = leaves_.find(name);
  if (leaf == leaves_.end() || leaf->second.renew_at < Clock::now()) {
    make_room(leaves_, limits::kCachedLeaves);
    leaf = leaves_
               .insert_or_assign(
                   name, Leaf{authority_.issue(host, *leaf_key_, kLeafLifetime), Clock::now() + kLeafRenewal})
               .first;
  }
  Owned<SSL> connection(SSL_new(context_.get()));
  require_openssl(
      connection != nullptr && SSL_use_cert_and_key(connection.get(), leaf->second.certificate.get(),
                                                    leaf_key_.get(), nullptr, 1) == 1,
      "cannot start TLS");
  SSL_set_accept_state(connection.get());
  return connection;
}

TlsListener::TlsListener(const ListenerTls& paths, FileSnapshot& files)
    : context_(new_context(TLS_server_method())) {
  SSL_CTX* const context = context_.get();
  const auto chain = read_certificates(paths.certificate, files).value();
  require_openssl(SSL_CTX_use_certificate(context, chain.front().get()) == 1,
                  "cannot use " + paths.certificate + " as a PEM certificate");
  for (const auto& issuer : std::span(chain).subspan(1)) SSL_CTX_add1_chain_cert(context, issuer.get());
  require_openssl(SSL_CTX_use_PrivateKey(context, read_private_key(paths.key, files).value().get()) == 1,
                  "cannot use " + paths.key + " as the PEM key of " + paths.certificate);
  // Without resumption, every connection's certificate is checked anew.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
  SSL_CTX_set_num_tickets(context, 0);
  if (!paths.client_ca) return;
  // A client without a certificate may still be known by its address or a token.
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  for (const auto& root : read_certificates(*paths.client_ca, files).value()) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context), root.get());
    SSL_CTX_add_client_CA(context, root.get());
  }
}

Owned<SSL> TlsListener::new_connection() const {
  Owned<SSL> connection(SSL_new(context_.get()));
  require_openssl(connection != nullptr, "cannot start TLS");
  SSL_set_accept_state(connection.get());
  return connection;
}

struct TlsClient::Sessions {
  // The slot of a context in which it keeps them, and from which it frees them.
  static int slot() {
    static const int index = SSL_CTX_get_ex_new_index(
        0, nullptr, nullptr, nullptr,
        [](void*, void* kept, CRYPTO_EX_DATA*, int, long, void*) { delete static_cast<Sessions*>(kept); });
    return index;
  }

  std::mutex mutex;
  std::unordered_map<std::string, Owned<SSL_SESSION>> by_verified_name;
};

TlsClient::TlsClient(const std::vector<std::string>& trust, FileSnapshot& files,
                     std::function<std::string()> read_system_roots)
    : read_system_roots_(std::move(read_system_roots)) {
  for (const auto& path : trust) {
    for (auto& certificate : read_certificates(path, files).value())
      extra_roots_.push_back(std::move(certificate));
  }
}

void TlsClient::take_over_from(TlsClient& former) {
  std::unique_lock lock(former.mutex_);
  if (!former.context_) return;
  lock.unlock();
  set_up();
}

std::string TlsClient::extra_roots_pem() const {
  std::string text;
  for (const auto& root : extra_roots_) text += to_pem(*root);
  return text;
}

// Most runs inspect nothing, so this waits until it is needed.
void TlsClient::set_up() {
  auto context = new_context(TLS_client_method());
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  const auto system_roots = read_system_roots_ ? read_system_roots_() : "";
  if (system_roots.empty() && extra_roots_.empty())
    diagnostics::warn("this machine trusts no CA, so weir can verify no origin\n" +
                      std::string(kNoRootsCure));
  auto* const roots = new RootIndex(system_roots);
  SSL_CTX_set_ex_data(context.get(), slot_of_roots(), roots);
  SSL_CTX_set_cert_verify_callback(context.get(), verify_origin, roots);
  for (const auto& root : extra_roots_)
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()), root.get());
  // What `tls.trust` names is trusted even if it is an intermediate, as curl has it.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context.get()), X509_V_FLAG_PARTIAL_CHAIN);
  X509_VERIFY_PARAM_set_hostflags(SSL_CTX_get0_param(context.get()),
                                  X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL_STORE);
  SSL_CTX_sess_set_new_cb(context.get(), keep_session);
  sessions_ = new Sessions;
  SSL_CTX_set_ex_data(context.get(), Sessions::slot(), sessions_);
  ERR_clear_error();
  context_ = std::move(context);
}

int TlsClient::keep_session(SSL* connection, SSL_SESSION* session) {
  auto& kept = *static_cast<Sessions*>(SSL_CTX_get_ex_data(SSL_get_SSL_CTX(connection), Sessions::slot()));
  const char* name = X509_VERIFY_PARAM_get0_host(SSL_get0_param(connection), 0);
  if (name == nullptr) return 0;
  const std::lock_guard lock(kept.mutex);
  make_room(kept.by_verified_name, limits::kCachedSessions);
  kept.by_verified_name[name].reset(session);
  return 1;
}

Owned<SSL> TlsClient::new_connection(const policy::Host& host, bool offer_http2) {
  const std::lock_guard lock(mutex_);
  if (!context_) set_up();
  Owned<SSL> connection(SSL_new(context_.get()));
  require_openssl(connection != nullptr, "cannot start TLS");
  const auto name = host.to_string();
  X509_VERIFY_PARAM* const check = SSL_get0_param(connection.get());
  require_openssl(host.name() != nullptr
                      ? X509_VERIFY_PARAM_set1_host(check, name.data(), name.size()) == 1 &&
                            SSL_set_tlsext_host_name(connection.get(), name.c_str()) == 1
                      : X509_VERIFY_PARAM_set1_ip_asc(check, name.c_str()) == 1,
                  "cannot name the origin for TLS");
  const auto offer = offer_http2 ? kBothVersions : kBothVersions.substr(3);
  SSL_set_alpn_protos(connection.get(), bytes_of(offer), static_cast<unsigned>(offer.size()));
  const std::lock_guard sessions_lock(sessions_->mutex);
  const auto& kept = sessions_->by_verified_name;
  if (const auto session = kept.find(name); session != kept.end()) {
    SSL_set_session(connection.get(), session->second.get());
  }
  SSL_set_connect_state(connection.get());
  return connection;
}

}  // namespace weir::proxy
