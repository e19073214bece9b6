#include "proxy/front/key_fetch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/diagnostics.hpp"
#include "base/text.hpp"
#include "proxy/credentials/provider.hpp"
#include "proxy/front/token_call.hpp"
#include "proxy/limits.hpp"

namespace weir::proxy {
namespace {

io::Task<Result<std::string>> get_from_issuer(Downstream& caller, const IssuerState& issuer,
                                              const policy::Url& url) {
  TokenRequest request{.credential = "tokens.oidc", .method = "GET", .url = url};
  // Kubernetes answers 406 unless its own type is among them.
  request.more_fields.emplace_back("Accept", "application/json, application/jwk-set+json");
  if (const auto& token = issuer.settings.bearer_token)
    request.authorization = "Bearer " + caller.config().broker.own_secret(*token);
  auto reply = co_await call_token_endpoint(caller, request);
  if (!reply) co_return reply.error();
  if (reply->status == 200) co_return std::move(reply->body);
  const bool wants_token = reply->status == 401 || reply->status == 403;
  co_return Error{
      fmt::format("{} answered {}{}", url.to_string(), reply->status,
                  wants_token ? R"(; it needs a token that it accepts, in "bearer_token_file")" : "")};
}

io::Task<Result<std::string>> get_key_set(Downstream& caller, const IssuerState& issuer) {
  const auto& settings = issuer.settings;
  auto document = co_await get_from_issuer(caller, issuer, *settings.url);
  if (!document || !settings.discovers) co_return document;
  const auto url = policy::key_set_url_in(*document, settings.issuer);
  if (!url) co_return url.error();
  co_return co_await get_from_issuer(caller, issuer, *url);
}

std::string cure_for(std::string_view failure) {
  if (failure.find("(private-address)") != npos) return "\n" + std::string(kIssuerAddressHint);
  if (failure.find("certificate") != npos) return "\nif it has a CA of its own, name that file in \"ca\"";
  return {};
}

// `own` keeps the snapshot that `issuer` is a part of.
io::Task<> fetch_issuer_keys(WorkerContext& worker, Identity own, const IssuerState& issuer) {
  Downstream caller(worker, std::move(own));
  io::Deadline deadline(worker.loop);
  deadline.set(std::min(caller.timeouts().connect, IssuerKeys::kFetchTime));
  Result<std::string> document = Error{"it did not answer in time"};
  try {
    auto fetched = co_await deadline.run(get_key_set(caller, issuer));
    if (fetched) document = std::move(*fetched);
  } catch (...) {
    document = Error{io::report_failure(std::current_exception())};
  }
  const auto failure = issuer.fetched->settle(document, worker.gate.time.now());
  if (failure.empty()) co_return;
  diagnostics::warn(fmt::format("{}: cannot get the keys of {}: {}{}", issuer.settings.origin,
                                issuer.settings.issuer, printable(failure), cure_for(failure)));
}

// The fetch goes on if the client that caused it leaves.
void begin_key_fetch(WorkerContext& worker, const std::shared_ptr<ConfigSnapshot>& config,
                     const IssuerState& issuer, IssuerKeys::Cause cause) {
  if (!issuer.fetched || !issuer.fetched->begin_fetch(cause, worker.gate.time.now())) return;
  worker.detached.add(fetch_issuer_keys(worker, {config, issuer.caller}, issuer));
}

}  // namespace

void refresh_issuer_keys(WorkerContext& worker) {
  if (worker.gate.options.for_box || worker.draining) return;
  for (const auto& issuer : worker.config->issuers)
    begin_key_fetch(worker, worker.config, issuer, IssuerKeys::Cause::schedule);
}

io::Task<> await_issuer_keys(Downstream& downstream) {
  auto& worker = downstream.worker;
  // A fetch that is under way may have begun before the key was published, so a second may follow.
  for (int round = 0; round < 2 && downstream.identity().lacks_key; ++round) {
    const auto identity = downstream.identity();
    const auto& keys = *identity.issuer->fetched;
    const auto has_news = [&] { return keys.keys(worker.gate.time.now()) != identity.keys; };
    if (!has_news())
      begin_key_fetch(worker, identity.config, *identity.issuer, IssuerKeys::Cause::unknown_key);
    // It may run on another thread, and always ends.
    while (keys.is_being_fetched()) co_await io::sleep_for(worker.loop, limits::kRenewalWaitStep);
    if (has_news()) downstream.review();
  }
}

}  // namespace weir::proxy
