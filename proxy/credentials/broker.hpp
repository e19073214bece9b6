#pragma once

#include <memory>
#include <string>
#include <vector>

#include "policy/policy.hpp"
#include "proxy/codec/message.hpp"
#include "proxy/content/scrubber.hpp"

namespace weir::proxy {

class Provider;
struct CredentialUse;
struct GateOptions;

// Holds each credential's provider, and says which of them a request is for. Shared by all threads.
class Broker {
 public:
  // What a request is entitled to.
  struct Claim {
    // Why the request is a misuse; empty if it is none. Static text.
    std::string_view misuse;
    // The names of the credentials that it uses or misuses.
    std::string names;
    struct Part {
      const policy::Credential* credential = nullptr;
      Provider* provider = nullptr;
    };
    std::vector<Part> parts;
    // Whose it is, and the places of that client's credentials that bear on it.
    const policy::Client* client = nullptr;
    std::vector<std::size_t> own;
    // Some secret goes to this host, with this request or another, and so may come back.
    bool host_knows_secrets = false;
  };

  // Throws Failure. Without `can_hand_out`, a placeholder cannot be random.
  // A credential that `predecessor` has too keeps its placeholder, its age and its former secrets.
  Broker(const policy::Policy& policy, bool can_hand_out, const Broker* predecessor = nullptr,
         const GateOptions* options = nullptr);
  ~Broker();

  // Before the first secret: placeholders that a box's lasting home has seen, in place of random ones.
  void reuse(const std::vector<policy::Variable>& earlier);

  // For the policy's credential at that place. Each needs one before the first request, and may get another
  // at any time. Throws Failure.
  void set_secret(std::size_t index, const std::string& secret);

  // That of a credential which no client has, for the gate's own calls.
  std::string own_secret(const policy::Credential& credential) const;

  // Each credential's name and placeholder.
  std::vector<policy::Variable> placeholders() const;
  // The name and the made-up file of each credential that has one.
  std::vector<policy::Variable> decoys() const;

  // `to` is where the request will be sent, and `verified_tls` whether a secret may travel there.
  Claim judge(const policy::Client& client, const policy::Destination& to, bool verified_tls,
              const Fields& fields) const;

  // Before the providers see a request: tells the user if a placeholder will reach its own host as it is.
  void watch_for_unswapped(const Claim& claim, CredentialUse& use) const;

  // What must be kept out of a response by now, with `more` for this one alone.
  std::shared_ptr<const Masks> masks(std::vector<Mask> more = {}) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::proxy
