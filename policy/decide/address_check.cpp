#include "policy/decide/address_check.hpp"

#include <algorithm>

#include "policy/decide/explanation.hpp"
#include "policy/decide/rule_matcher.hpp"

namespace weir::policy {
namespace {

// One host's addresses on their way through the check.
struct Screening {
  const Client& client;
  const OwnAddresses& own;
  // None for a DNS answer.
  std::optional<std::uint16_t> port;
  RuleMatcher matcher;
  // The names whose rules' `addresses` count, each with what was asked of it: a host, and its mirror.
  const Hostname* name = nullptr;
  RuleMatcher name_question;
  const Hostname* mirror_name = nullptr;
  // The gate will see each request, so that an address rule with a method or path can be held to.
  bool sees_requests = true;
  bool public_only = false;

  bool is_this_machine(const IpAddress& address) const {
    return address.is_loopback() || address.is_unspecified() ||
           std::find(own.addresses.begin(), own.addresses.end(), address) != own.addresses.end();
  }

  bool is_listener(const IpAddress& address) const {
    return port && std::any_of(own.listeners.begin(), own.listeners.end(), [&](const Endpoint& listener) {
             return listener.port == *port &&
                    (listener.address == address || address.is_unspecified() ||
                     (listener.address.is_unspecified() && is_this_machine(address)));
           });
  }

  bool is_open(const IpAddress& address) const {
    const bool exact_only = is_this_machine(address);
    if (!exact_only && outer_class(address) == AddressClass::public_address) return true;
    const auto opens = [&](const AddressRange& range) {
      return range.contains(address) && (range.is_single() || !exact_only);
    };
    const auto any_opens = [&](const std::vector<AddressRange>& ranges) {
      return std::any_of(ranges.begin(), ranges.end(), opens);
    };
    if (any_opens(client.network->treat_as_public)) return true;
    if (public_only) return false;

    Readings opened;
    matcher.visit(client.allow, address, [&](const Rule& rule) {
      if (opens(rule.host().range()) && (sees_requests || !rule.names_requests()))
        opened |= matcher.allowed_by(rule);
    });
    const auto add_rules_of = [&](const Hostname* host, const RuleMatcher& asked) {
      if (host == nullptr) return;
      asked.visit(client.allow, *host, [&](const Rule& rule) {
        if (any_opens(rule.options().addresses)) opened |= asked.allowed_by(rule);
      });
    };
    add_rules_of(name, name_question);
    add_rules_of(mirror_name, matcher);
    return opened.all();
  }

  std::optional<Verdict> denial_of(const IpAddress& address) const {
    if (is_metadata(address)) return Verdict::deny(Reason::metadata);
    if (auto denial = matcher.check(client.deny, address).verdict) return denial;
    const auto inner = embedded_addresses(address);
    const auto any_layer = [&](const auto& test) {
      return test(address) || std::any_of(inner.begin(), inner.end(), test);
    };
    if (any_layer([&](const IpAddress& layer) { return is_listener(layer); })) {
      return Verdict{.reason = Reason::private_address, .detail = kOwnListenerDetail};
    }
    if (any_layer([&](const IpAddress& layer) { return !is_open(layer); })) {
      return Verdict::deny(Reason::private_address);
    }
    return std::nullopt;
  }

  std::optional<Verdict> denial_of(std::span<const Hostname> aliases) const {
    for (const auto& alias : aliases) {
      if (is_metadata(alias)) {
        return Verdict{.reason = Reason::metadata, .detail = kMetadataAliasDetail};
      }
      if (auto denial = matcher.check(client.deny, alias).verdict) {
        denial->detail = kDeniedAliasDetail;
        return denial;
      }
    }
    return std::nullopt;
  }

  // Hands on the addresses that pass. If none does, gives the denial that most needs to be heard.
  template <class Keep>
  std::optional<Verdict> sift(std::span<const IpAddress> addresses, const Keep& keep) const {
    std::optional<Verdict> worst;
    bool kept = false;
    for (const auto& address : addresses) {
      auto denial = denial_of(address);
      if (!denial) {
        keep(address);
        kept = true;
      } else if (!worst || (denial->reason == Reason::metadata && worst->reason != Reason::metadata)) {
        denial->address = address;
        worst = std::move(denial);
      }
    }
    if (kept) worst.reset();
    return worst;
  }
};

}  // namespace

AddressCheck::Outcome AddressCheck::clear(const Verdict& verdict, const Destination& destination,
                                          std::span<const IpAddress> addresses,
                                          std::span<const Hostname> aliases) const {
  if (!verdict.allows()) return {std::nullopt, verdict};
  const auto* mirror = verdict.mirror;
  const auto& host = mirror != nullptr ? mirror->url.host : destination.host;
  const auto port = mirror != nullptr ? mirror->url.port : destination.port;
  if (host.address() != nullptr) addresses = std::span(host.address(), 1);

  const Screening screening{
      .client = *client_,
      .own = own_,
      .port = port,
      .matcher = RuleMatcher(port, mirror != nullptr ? std::nullopt : destination.request),
      .name = destination.host.name(),
      .name_question = RuleMatcher(destination),
      .mirror_name = mirror != nullptr ? host.name() : nullptr,
      .sees_requests = mirror == nullptr && (destination.request || host.address() != nullptr),
      .public_only = verdict.reason == Reason::redirect_grant,
  };
  std::vector<Endpoint> endpoints;
  auto denial = screening.denial_of(aliases);
  if (!denial)
    denial =
        screening.sift(addresses, [&](const IpAddress& address) { endpoints.push_back({address, port}); });
  if (denial) {
    denial->mirror = mirror;
    return {std::nullopt, std::move(*denial)};
  }
  if (endpoints.empty()) return {std::nullopt, {.detail = "the name has no address"}};
  return {Clearance(std::move(endpoints))};
}

AddressCheck::Outcome AddressCheck::clear_parent(std::span<const IpAddress> addresses) const {
  const auto& parent = client_->network->parent_proxy;
  if (!parent) return {std::nullopt, {.detail = "there is no parent proxy"}};
  if (parent->host.address() != nullptr) addresses = std::span(parent->host.address(), 1);
  const Screening screening{.client = *client_, .own = own_, .port = parent->port};
  Verdict denial{.detail = "the parent proxy's name has no address"};
  std::vector<Endpoint> endpoints;
  for (const auto& address : addresses) {
    if (is_metadata(address)) {
      denial = {.reason = Reason::metadata, .address = address};
    } else if (screening.is_listener(address)) {
      denial = {.reason = Reason::private_address, .address = address, .detail = kOwnListenerDetail};
    } else {
      endpoints.push_back({address, parent->port});
    }
  }
  if (endpoints.empty()) return {std::nullopt, std::move(denial)};
  return {Clearance(std::move(endpoints))};
}

std::optional<Clearance> AddressCheck::clear_store(std::span<const IpAddress> addresses, std::uint16_t port) {
  std::vector<Endpoint> endpoints;
  for (const auto& address : addresses) {
    if (!is_metadata(address)) endpoints.push_back({address, port});
  }
  if (endpoints.empty()) return std::nullopt;
  return Clearance(std::move(endpoints));
}

AddressCheck::Answer AddressCheck::filter_answer(const Hostname& name, std::span<const IpAddress> addresses,
                                                 std::span<const Hostname> aliases) const {
  const Screening screening{.client = *client_, .own = own_, .name = &name};
  Answer answer{.denial = screening.denial_of(aliases)};
  if (answer.denial) return answer;
  answer.denial =
      screening.sift(addresses, [&](const IpAddress& address) { answer.addresses.push_back(address); });
  return answer;
}

}  // namespace weir::policy
