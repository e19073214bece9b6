#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/ip_address.hpp"
#include "policy/policy.hpp"

namespace weir::policy {

// Proof that these endpoints passed the policy. The dialer takes nothing else.
class Clearance {
 public:
  // Never empty, and in the order of the answer.
  std::span<const Endpoint> endpoints() const { return endpoints_; }

 private:
  friend class AddressCheck;
  explicit Clearance(std::vector<Endpoint> endpoints) : endpoints_(std::move(endpoints)) {}

  std::vector<Endpoint> endpoints_;
};

// Where the gate itself can be reached.
struct OwnAddresses {
  // Those of the interfaces in the namespace that it dials from.
  std::vector<IpAddress> addresses;
  // One on 0.0.0.0 or :: stands for that port on every address of this machine.
  std::vector<Endpoint> listeners;
};

// The second half of every decision: the addresses behind a host. Immutable; the client must outlive it.
class AddressCheck {
 public:
  struct Outcome {
    std::optional<Clearance> clearance;
    // Why there is no clearance.
    Verdict denial;
  };
  struct Answer {
    std::vector<IpAddress> addresses;
    // Set if an alias is denied, or if there were addresses and none passed.
    std::optional<Verdict> denial;
  };

  explicit AddressCheck(const Client& client, OwnAddresses own = {})
      : client_(&client), own_(std::move(own)) {}

  // `verdict` is decide's on `destination`; one that denies is never cleared. `addresses` and `aliases`
  // (CNAME targets) are what the name resolved to, and are ignored for a bare address. With
  // verdict.mirror, they are the mirror's, and the endpoints have its port.
  Outcome clear(const Verdict& verdict, const Destination& destination,
                std::span<const IpAddress> addresses = {}, std::span<const Hostname> aliases = {}) const;

  // The parent proxy's own endpoints, from what its name resolved to. Private and loopback addresses
  // pass, since the policy names it; metadata addresses and the gate's listeners do not.
  Outcome clear_parent(std::span<const IpAddress> addresses = {}) const;

  // The same for the store, which the operator names. No client's bytes go there.
  static std::optional<Clearance> clear_store(std::span<const IpAddress> addresses, std::uint16_t port);

  // The addresses that the resolver may give for an allowed name: those that would pass on some port.
  Answer filter_answer(const Hostname& name, std::span<const IpAddress> addresses,
                       std::span<const Hostname> aliases = {}) const;

 private:
  const Client* client_;
  OwnAddresses own_;
};

}  // namespace weir::policy
