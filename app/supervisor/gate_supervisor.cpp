#include "app/supervisor/gate_supervisor.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <iterator>

#include "audit/signature.hpp"
#include "proxy/limits.hpp"

namespace weir::app {
namespace {

Result<> without_answer(const Result<std::string>& answer) {
  return answer ? Result<>() : answer.error();
}

void warn_of_missing(const GateProtections& protections) {
  if (protections.landlock_abi == 0) {
    diagnostics::warn(
        "this kernel has no Landlock, so a bug in the gate could expose every file that you can read\n"
        "to enable it, add landlock to the kernel's lsm= list");
  }
  if (!protections.no_seccomp.empty())
    diagnostics::warn(protections.no_seccomp + "; the gate runs without it");
}

}  // namespace

LoadedPolicy LoadedPolicy::load(policy::PolicySources sources, policy::PolicyInputs inputs) {
  auto policy = policy::load_policy(sources, inputs).value();
  return {std::move(sources), std::move(inputs), std::move(policy)};
}

GateSupervisor::~GateSupervisor() {
  close();
}

void GateSupervisor::open_log(const audit::LogOptions& options) {
  log_options_ = options;
  audit::load_signing_key(options.signing_key, signing_key_).value();
  log_file_ = audit::LogFile::open(options).value();
}

GateProtections GateSupervisor::set_up(GateSettings settings, const policy::Policy& policy,
                                       proxy::FindProcess find_process) {
  for_box_ = settings.for_box;
  has_store_ = settings.store.has_value();
  ctl_flags_ = settings.ctl_flags;
  if (const auto& tls = settings.listener_tls) {
    listener_files_ = {tls->certificate, tls->key};
    if (tls->client_ca) listener_files_.push_back(*tls->client_ca);
  }
  GateServices services{.renew_log = [this] { return log_file_->renew(); },
                        .find_process = std::move(find_process),
                        .read_resolver_file = dns::read_system_file,
                        .read_system_roots = [this] { return system_roots()->pem; }};
  services.tell = std::bind_front(&GateSupervisor::tell, this);
  services.check_pins = std::bind_front(&PinFiles::check, &pins_);
  services.login_store = std::bind_front(&LoginStore::serve, &logins_);
  services.ask = std::bind_front(&QuestionList::add, &questions_);
  if (!policy.alerts.command.empty())
    services.alert = std::bind_front(&AlertCommand::post, &alerts_.emplace(policy.alerts.command));
  process_.serve(std::move(services));

  const auto& start = log_file_->start();
  OrderMessage order{GateOrder::set_up, 0,
                     sandbox::encode(GateSetup{std::move(settings), start, signing_key_, alerts_.has_value(),
                                               policy.alerts.denials})};
  order.descriptors.push_back(must_open(log_file_->share(), "cannot hand over the log"));
  if (start.is_stream) {
    chain_position_ = must_open(::memfd_create("chain", MFD_CLOEXEC), "cannot make a memfd");
    write_all(chain_position_.get(), sandbox::encode(start.position)).value();
    order.descriptors.push_back(must_open(::dup(chain_position_.get()), "cannot hand over the log"));
  }
  auto protections = process_.ask<GateProtections>(order).value();
  warn_of_missing(protections);
  return protections;
}

// The gate must never wait for whoever reads standard error. A run's messages do, on a thread of their own.
// Under `serve`, that reader may be the log's too, and weir must be able to end without it.
void GateSupervisor::tell(const Diagnostic& message) {
  const auto print = [message] { diagnostics::tell(message.level, message.text); };
  if (for_box_) {
    printer_.post(print);
  } else if (diagnostics::has_room()) {
    print();
  }
}

std::shared_ptr<const proxy::SystemRoots> GateSupervisor::system_roots() {
  const std::lock_guard lock(roots_mutex_);
  if (!roots_) roots_ = std::make_shared<const proxy::SystemRoots>(proxy::SystemRoots::find());
  return roots_;
}

void GateSupervisor::check_roots(const policy::Policy& policy) {
  if (!for_box_) {
    const std::lock_guard lock(roots_mutex_);
    roots_.reset();
  }
  // Without a CA of its own, `serve` inspects nothing.
  if ((for_box_ || policy.tls.ca) && proxy::needs_system_roots(policy) && system_roots()->pem.empty()) {
    throw Failure("this machine trusts no CA, so weir cannot verify the hosts that it has to inspect\n" +
                  std::string(proxy::kNoRootsCure));
  }
}

std::vector<std::string> GateSupervisor::prepare(LoadedPolicy loaded) {
  const auto& policy = *loaded.policy;
  check_roots(policy);
  GateConfiguration configuration{std::move(loaded.sources), std::move(loaded.inputs), policy.hash};
  auto pem_files = listener_files_;
  std::ranges::copy(policy.tls.trust, std::back_inserter(pem_files));
  if (const auto& ca = policy.tls.ca) pem_files.insert(pem_files.end(), {ca->cert, ca->key});
  for (const auto& path : pem_files)
    configuration.inputs.files.read(path, proxy::limits::kPemFileBytes).value();
  auto warnings =
      process_.ask<std::vector<std::string>>({GateOrder::prepare, 0, sandbox::encode(configuration)}).value();
  pins_.prepare(policy.mcp_pins, for_box_);

  for (const auto& credential : policy.credentials) {
    if (credential->kind == policy::Credential::Kind::login) logins_.offer(credential->name);
  }

  // Commands come last, so that none has run if a variable or a file is missing.
  std::vector<std::string> secrets(policy.credentials.size());
  for (const bool commands : {false, true}) {
    for (std::size_t index = 0; index < secrets.size(); ++index) {
      const auto& credential = *policy.credentials[index];
      if (credential.from.command.empty() != commands) secrets[index] = fetch_secret(credential).value();
    }
  }
  process_.order({GateOrder::give_secrets, 0, sandbox::encode(secrets)}).value();
  prepared_secrets_ = std::move(secrets);
  return warnings;
}

GateProvisions GateSupervisor::activate(const policy::Policy& prepared) {
  // A secret goes by its place in the policy, so none of the former policy's may come afterwards.
  refresher_.reset();
  pins_.activate();
  const auto& network = prepared.network;
  questions_.set_timeout(network.ask.is_on() ? std::optional(network.timeouts.ask) : std::nullopt);
  auto provisions = process_.ask<GateProvisions>({GateOrder::activate}).value();
  refresher_.emplace(
      prepared,
      [this](std::size_t index, std::string secret) {
        return without_answer(
            process_.order({GateOrder::refresh_secret, static_cast<int>(index), std::move(secret)}));
      },
      std::exchange(prepared_secrets_, {}));
  return provisions;
}

void GateSupervisor::listen(GateListeners listeners) {  // NOLINT(*-value-param): it takes them over
  OrderMessage order{GateOrder::listen};
  std::vector<std::ptrdiff_t> counts;
  for (auto* list : listeners.lists()) {
    counts.push_back(std::ssize(*list));
    std::ranges::move(*list, std::back_inserter(order.descriptors));
  }
  order.text = sandbox::encode(counts);
  process_.order(order).value();
}

Result<> GateSupervisor::record(std::span<const audit::Record> records) {
  const auto answer = process_.order({GateOrder::record, 0, sandbox::encode(records)});
  if (answer || !process_.has_ended()) return without_answer(answer);

  const std::lock_guard lock(own_log_mutex_);
  if (auto opened = own_log_ ? Result<>() : take_over_log(); !opened) return opened;
  audit::Batch batch;
  for (const auto& one : records) own_log_->add(batch, one);
  return own_log_->write(batch) ? Result<>() : Error{own_log_->failure()};
}

Result<> GateSupervisor::take_over_log() {
  process_.end();
  Result<std::unique_ptr<audit::Log>> log = Error{};
  if (log_file_ && log_file_->start().is_stream) {
    auto start = log_file_->start();
    std::string bytes(sizeof start.position, '\0');
    const bool is_whole = ::pread(chain_position_.get(), bytes.data(), bytes.size(), 0) == std::ssize(bytes);
    const auto position = sandbox::decode<audit::ChainPosition>(bytes);
    if (is_whole && position && audit::Digest::parse(position->digest.hex())) start.position = *position;
    log = audit::Log::open(start, log_file_->share(), {}, signing_key_);
  } else {
    log_file_.reset();  // and with it the lock
    log = audit::Log::open(log_options_);
  }
  if (!log) return log.error();
  own_log_ = std::move(*log);
  own_log_->observe([this](const audit::Record& seen) {
    if (alerts_ && seen.is_alert()) alerts_->post(own_log_->to_json(seen));
  });
  return {};
}

Result<> GateSupervisor::contain(const proxy::Containment& containment) {
  return without_answer(process_.order({GateOrder::contain, 0, sandbox::encode(containment)}));
}

Result<> GateSupervisor::offer_to_store(const proxy::Containment& saved) {
  return without_answer(process_.order({GateOrder::offer_to_store, 0, sandbox::encode(saved)}));
}

Result<std::string> GateSupervisor::share(const proxy::ContainmentChange& change) {
  return process_.order({GateOrder::share, 0, sandbox::encode(change)});
}

Result<> GateSupervisor::set_live_rules(const GateLiveRules& rules) {
  return without_answer(process_.order({GateOrder::set_live_rules, 0, sandbox::encode(rules)}));
}

Result<> GateSupervisor::resolve(const proxy::Resolution& resolution) {
  return without_answer(process_.order({GateOrder::resolve, 0, sandbox::encode(resolution)}));
}

void GateSupervisor::show_denials(Fd file) {
  if (!file) return;
  OrderMessage order{GateOrder::show_denials, 0, ctl_flags_};
  order.descriptors.push_back(std::move(file));
  process_.order(order).value();
}

Result<TrafficTotals> GateSupervisor::stop() {
  refresher_.reset();
  logins_.finish();
  return process_.ask<TrafficTotals>({GateOrder::stop});
}

void GateSupervisor::close() {
  refresher_.reset();
  process_.end();
  own_log_.reset();
  log_file_.reset();
  alerts_.reset();
}

}  // namespace weir::app
