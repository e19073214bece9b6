#include "proxy/credentials/broker.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "base/text.hpp"
#include "proxy/credentials/aws/provider.hpp"
#include "proxy/credentials/credential_index.hpp"
#include "proxy/credentials/login/login_provider.hpp"
#include "proxy/credentials/swap.hpp"
#include "proxy/credentials/unswapped.hpp"
#include "proxy/credentials/url_swap.hpp"

namespace weir::proxy {
namespace {

using policy::Credential;

// Room for "Bearer" or "x-oauth-basic" beside a placeholder, but not for a second token.
constexpr std::size_t kLongestFiller = 15;

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool is_login(const Credential& credential) {
  return credential.kind == Credential::Kind::login;
}

bool has(const policy::Client& client, const Credential& credential) {
  return std::any_of(client.credentials.begin(), client.credentials.end(),
                     [&](const auto& own) { return own.get() == &credential; });
}

// Whether the placeholder is all the proof that a field offers. An origin that finds a token in both
// halves of a Basic pair heeds the password.
bool offers_only(const HttpField& field, std::string_view placeholder) {
  if (const auto pair = basic_pair(field.value)) {
    const auto user = std::string_view(*pair).substr(0, pair->find(':'));
    const auto password = std::string_view(*pair).substr(std::min(user.size() + 1, pair->size()));
    return password == placeholder || (user == placeholder && password.size() <= kLongestFiller);
  }
  if (!field.value.ends_with(placeholder)) return false;
  const auto scheme = trim(field.value.substr(0, field.value.size() - placeholder.size()));
  return scheme.size() <= kLongestFiller && scheme.find_first_of(" \t,;") == std::string_view::npos;
}

[[noreturn]] void refuse(const Credential& credential, std::string_view what) {
  throw Failure(fmt::format("{}: credential {}: {}", credential.origin, credential.name, what));
}

}  // namespace

struct Broker::State {
  struct Held {
    const Credential* credential = nullptr;
    std::string owner;  // two clients may each have a credential of one name
    std::string placeholder;
    std::string earlier;     // the placeholder in an earlier run
    std::string own_secret;  // if it is for no client's requests
    Instant since = Clock::now();
    std::shared_ptr<HiddenSecrets> hidden;
    std::shared_ptr<Provider> provider;

    bool has_expired() const { return credential->expires && Clock::now() - since > *credential->expires; }
  };

  void rebuild_masks() {
    std::vector<Mask> rebuilt;
    for (const auto& one : held)
      one.hidden->add_to(rebuilt, one.credential->swap_in_path || !one.credential->swap_in_query.empty());
    masks = std::make_shared<const Masks>(std::move(rebuilt));
  }

  // Once each credential has its placeholder, which never changes afterwards.
  void index_if_complete() {
    if (index || std::ranges::any_of(held, [](const Held& one) { return one.placeholder.empty(); })) return;
    std::vector<CredentialIndex::Entry> entries;
    entries.reserve(held.size());
    for (const auto& one : held) entries.push_back({one.credential, one.placeholder});
    index.emplace(entries);
  }

  // Whether a field offers a credential that is not one of the gate's.
  bool is_foreign(const HttpField& field, const std::vector<std::size_t>& candidates) const {
    return std::none_of(candidates.begin(), candidates.end(), [&](std::size_t place) {
      const auto& one = held[place];
      return offers_only(field, one.placeholder) ||
             (one.credential->header && field.value == one.credential->header->before + one.placeholder +
                                                           one.credential->header->after);
    });
  }

  bool has_foreign_key(const Credential& credential, std::string_view target,
                       const std::vector<std::size_t>& candidates) const {
    if (credential.swap_in_query.empty()) return false;
    std::vector<std::string_view> ours;
    ours.reserve(candidates.size());
    for (const auto place : candidates) ours.emplace_back(held[place].placeholder);
    return has_foreign_parameter(target, credential.swap_in_query, ours);
  }

  // Whether the placeholder of another client's credential shows in one of this client's own.
  bool is_shadowed(const Held& other, const policy::Client& client) const {
    return std::any_of(held.begin(), held.end(), [&](const Held& own) {
      return contains(own.placeholder, other.placeholder) && has(client, *own.credential);
    });
  }

  Held inheritance_of(const Credential& credential, const std::string& owner) {
    const std::lock_guard lock(mutex);
    for (const auto& one : held) {
      if (one.credential->name == credential.name && one.credential->kind == credential.kind &&
          one.owner == owner)
        return one;
    }
    return {};
  }

  std::vector<Held> held;
  HiddenSecrets::Counter changes = std::make_shared<std::atomic<std::uint64_t>>();
  std::optional<CredentialIndex> index;
  std::shared_ptr<UnswappedNotices> notices = std::make_shared<UnswappedNotices>();
  std::mutex mutex;  // guards what follows
  std::shared_ptr<const Masks> masks;
  std::uint64_t masks_version = 0;
};

Broker::Broker(const policy::Policy& policy, bool can_hand_out, const Broker* predecessor,
               const GateOptions* options)
    : state_(std::make_unique<State>()) {
  if (predecessor != nullptr) state_->changes = predecessor->state_->changes;
  for (const auto& credential : policy.credentials) {
    if (!can_hand_out && !is_login(*credential) && !credential->placeholder && !credential->header) {
      refuse(*credential,
             credential->kind == Credential::Kind::aws
                 ? R"(no client could learn a random key id; set "placeholder" to one of your choice)"
                 : R"(no client could learn a random placeholder; set "placeholder" or "header")");
    }
    const auto holder =
        std::ranges::find_if(policy.clients, [&](const auto& client) { return has(client, *credential); });
    const auto owner = holder != policy.clients.end() ? holder->name : "";
    auto one =
        predecessor != nullptr ? predecessor->state_->inheritance_of(*credential, owner) : State::Held();
    one.owner = owner;
    one.credential = credential.get();
    one.placeholder = credential->placeholder.value_or(one.placeholder);
    if (!one.hidden) one.hidden = std::make_shared<HiddenSecrets>(state_->changes);
    one.provider = make_provider({*credential, *one.hidden, one.provider.get(), options});
    state_->held.push_back(std::move(one));
  }
  state_->index_if_complete();
}

Broker::~Broker() = default;

void Broker::reuse(const std::vector<policy::Variable>& earlier) {
  for (auto& one : state_->held) {
    const auto found = std::ranges::find(earlier, one.credential->name, &policy::Variable::name);
    if (one.owner.empty() && found != earlier.end()) one.earlier = found->value;
  }
}

void Broker::set_secret(std::size_t index, const std::string& secret) {
  const std::lock_guard lock(state_->mutex);
  auto& one = state_->held.at(index);
  if (one.placeholder.empty()) one.placeholder = one.provider->make_placeholder(secret, one.earlier);
  if (!secret.empty() && contains(one.placeholder, secret))
    refuse(*one.credential, "the placeholder holds the secret; choose another");
  if (const auto taken = one.provider->set_secret(secret, one.placeholder); !taken)
    refuse(*one.credential, taken.error().message);
  if (one.credential->scope.empty()) one.own_secret = secret;
  state_->index_if_complete();
}

std::string Broker::own_secret(const Credential& credential) const {
  const std::lock_guard lock(state_->mutex);
  return std::ranges::find(state_->held, &credential, &State::Held::credential)->own_secret;
}

std::vector<policy::Variable> Broker::placeholders() const {
  std::vector<policy::Variable> variables;
  variables.reserve(state_->held.size());
  for (const auto& one : state_->held) {
    // A log-in's is only what all of its placeholders have in common.
    if (!is_login(*one.credential)) variables.push_back({one.credential->name, one.placeholder});
  }
  return variables;
}

std::vector<policy::Variable> Broker::decoys() const {
  std::vector<policy::Variable> files;
  for (const auto& one : state_->held) {
    if (auto file = one.provider->decoy(); !file.empty())
      files.push_back({one.credential->name, std::move(file)});
  }
  return files;
}

Broker::Claim Broker::judge(const policy::Client& client, const policy::Destination& to, bool verified_tls,
                            const Fields& fields) const {
  const auto target = to.request ? to.request->path : "";
  const auto found = state_->index.value().find(to.host, target, fields);
  Claim claim{.client = &client, .host_knows_secrets = found.host_has_credential};
  const Credential* for_aws = nullptr;
  std::vector<std::string_view> aws_key_ids;
  for (const auto place : found.places) {
    const auto& one = state_->held[place];
    const Credential& credential = *one.credential;
    const auto any_field = [&](auto test) { return std::any_of(fields.begin(), fields.end(), test); };
    const auto misuse = [&](std::string_view why) { return Claim{why, credential.name}; };

    const bool is_own = has(client, credential);
    const bool covered = is_own && to.request && credential.covers(to);
    const std::string_view obstacle = !covered ? "it holds the placeholder of a credential that is not for it"
                                      : !verified_tls     ? "a credential goes over verified TLS only"
                                      : one.has_expired() ? "the credential has expired"
                                                          : "";
    if (!is_own && state_->is_shadowed(one, client)) continue;
    if (is_own) claim.own.push_back(place);
    const bool is_in_url =
        find_url_slot(target, one.placeholder, credential.swap_in_query, credential.swap_in_path).has_value();
    if (!obstacle.empty() && (is_in_url || any_field([&](const HttpField& field) {
                                return holds_placeholder(field, one.placeholder);
                              }))) {
      return misuse(obstacle);
    }
    if (covered && credential.exclusive &&
        (state_->has_foreign_key(credential, target, found.places) || any_field([&](const HttpField& field) {
           return is_swapped_in(credential, field) && state_->is_foreign(field, found.places);
         }))) {
      return misuse("it brings a credential of its own, and the gate's is exclusive");
    }
    if (covered && credential.kind == Credential::Kind::aws) {
      if (for_aws == nullptr || credential.exclusive) for_aws = &credential;
      if (obstacle.empty()) aws_key_ids.push_back(one.placeholder);
    }
    if (is_own && evades_login(credential, to, obstacle.empty()))
      return misuse(R"(weir can hold the tokens of a log-in only at its "token_url", spelled exactly so)");
    if (!obstacle.empty()) continue;
    const bool is_named =
        credential.header || is_in_url || any_field([&](const HttpField& field) {
          return is_swapped_in(credential, field) && holds_placeholder(field, one.placeholder);
        });
    if (is_named) (claim.names += claim.names.empty() ? "" : ",") += credential.name;
    if (is_named || credential.sees_every_request()) claim.parts.push_back({&credential, one.provider.get()});
  }
  // No one provider can tell, since a host may have several credentials, and plain HTTP reaches none.
  if (for_aws != nullptr && to.request) {
    const auto why = aws::misuse_in(to.request->path, fields, aws_key_ids, for_aws->exclusive);
    if (!why.empty()) return {why, for_aws->name};
  }
  // A signature covers the other secrets, and a log-in may send the request on by itself.
  if (claim.parts.size() > 1) {
    std::ranges::stable_sort(claim.parts, {}, [](const auto& part) {
      return std::pair(is_login(*part.credential), part.credential->kind == Credential::Kind::aws);
    });
  }
  return claim;
}

void Broker::watch_for_unswapped(const Claim& claim, CredentialUse& use) const {
  const auto is_at_home = [&](const Credential& credential) {
    return !credential.sees_every_request() && std::ranges::any_of(credential.scope, [&](const auto& rule) {
      return rule.host().matches(use.host);
    });
  };
  for (const auto place : claim.own) {
    const auto& one = state_->held[place];
    if (is_at_home(*one.credential))
      state_->notices->look_at_head(*one.credential, one.placeholder, use.head);
  }
  // An agent's transcript may well quote the placeholder of the key that it sends, but is no form.
  if (!use.head.has_body) return;
  const auto type = use.head.fields.find("content-type").value_or("");
  if (!claim.parts.empty() && !type.starts_with("application/x-www-form-urlencoded")) return;
  std::vector<PlaceholderWatch::Wanted> wanted;
  for (const auto& credential : claim.client->credentials) {
    if (!is_at_home(*credential)) continue;
    const auto one = std::ranges::find(state_->held, credential.get(), &State::Held::credential);
    if (one != state_->held.end()) wanted.push_back({credential->name, one->placeholder});
  }
  if (wanted.empty()) return;
  use.gate->wrap_body(
      std::make_unique<PlaceholderWatch>(use.gate->body(), std::move(wanted), state_->notices));
}

std::shared_ptr<const Masks> Broker::masks(std::vector<Mask> more) const {
  const std::lock_guard lock(state_->mutex);
  if (const auto version = state_->changes->load(); !state_->masks || version != state_->masks_version) {
    state_->rebuild_masks();
    state_->masks_version = version;
  }
  if (more.empty()) return state_->masks;
  return std::make_shared<const Masks>(std::move(more), state_->masks);
}

}  // namespace weir::proxy
