#include "app/gate/gate_main.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <algorithm>
#include <iterator>

#include "app/gate/activity.hpp"
#include "app/gate/alert_choice.hpp"
#include "app/gate/confine.hpp"
#include "app/gate/denial_file.hpp"
#include "app/gate/refusals.hpp"
#include "app/gate/supervisor_link.hpp"
#include "app/gate/traffic.hpp"
#include "app/mcp/stdio_relay.hpp"
#include "base/descriptor_limit.hpp"
#include "policy/decide/lease.hpp"
#include "proxy/gate.hpp"
#include "proxy/metrics.hpp"

namespace weir::app {
namespace {

std::string table_of(std::vector<proxy::OpenFlow> flows) {
  static constexpr std::string_view kRow = "{:<8} {:<12} {:<22} {:<8} {:>12} {:>12} {:>8}  {}";
  std::sort(flows.begin(), flows.end(), [](const auto& a, const auto& b) { return a.id < b.id; });
  auto text = fmt::format(kRow, "ID", "CLIENT", "SOURCE", "VIA", "UP", "DOWN", "SECONDS", "TARGET");
  for (const auto& one : flows) {
    (text += '\n') +=
        fmt::format(kRow, one.id, one.client.empty() ? "-" : one.client, one.source.to_string(),
                    to_string(one.via), one.bytes_up, one.bytes_down, one.age.count() / 1000, one.target);
  }
  return text;
}

template <class T>
T content_of(const OrderMessage& order) {
  return sandbox::decode<T>(order.text).value();
}

// The gate's side of GateOrder.
class OrderHandler {
 public:
  OrderHandler(SupervisorLink& supervisor, GateProtections protections)
      : supervisor_(supervisor), protections_(std::move(protections)) {}

  // Gives the answer, or throws.
  std::string obey(OrderMessage& order) {
    switch (order.kind) {
      case GateOrder::set_up:
        set_up(content_of<GateSetup>(order), order.descriptors);
        return sandbox::encode(protections_);
      case GateOrder::prepare:
        return sandbox::encode(prepare(content_of<GateConfiguration>(order)));
      case GateOrder::give_secrets:
        gate_->give_secrets(content_of<std::vector<std::string>>(order));
        break;
      case GateOrder::activate:
        gate_->activate();
        if (mcp_relay_) mcp_relay_->set_rule(mcp_rule_);
        return sandbox::encode(
            GateProvisions{gate_->placeholders(), gate_->extra_roots_pem(), gate_->decoys()});
      case GateOrder::listen:
        listen(content_of<std::vector<std::ptrdiff_t>>(order), order.descriptors);
        break;
      case GateOrder::refresh_secret:
        gate_->refresh_secret(order.number, order.text);
        break;
      case GateOrder::contain:
        gate_->contain(content_of<proxy::Containment>(order));
        break;
      case GateOrder::offer_to_store:
        gate_->store()->offer(content_of<proxy::Containment>(order));
        break;
      case GateOrder::share: {
        const auto stored = gate_->store()->share(content_of<proxy::ContainmentChange>(order));
        return stored ? "" : stored.error().message;
      }
      case GateOrder::set_live_rules: {
        auto live = content_of<GateLiveRules>(order);
        gate_->set_live_rules(policy::LiveRuleSets::load(live.rules, live.inputs).value());
        break;
      }
      case GateOrder::resolve:
        gate_->resolve(content_of<proxy::Resolution>(order));
        break;
      case GateOrder::show_denials:
        denial_file_.open(std::move(order.descriptors.at(0)), std::move(order.text));
        break;
      case GateOrder::record:
        record(content_of<std::vector<audit::Record>>(order));
        break;
      case GateOrder::status:
        return sandbox::encode(status());
      case GateOrder::connections:
        return table_of(gate_->open_flows());
      case GateOrder::activity:
        return activity_.to_json(gate_->open_flows(), gate_->budgets());
      case GateOrder::drain:
        if (metrics_) metrics_->set_ready(false);
        gate_->drain();
        break;
      case GateOrder::relay_mcp:
        mcp_relay_.emplace(std::move(order.descriptors), mcp_rule_,
                           std::bind_front(&SupervisorLink::check_pins, &supervisor_),
                           [this](const audit::Record& one) { return log_->write(one); });
        break;
      case GateOrder::stop:
        stop();
        return sandbox::encode(traffic_);
    }
    return {};
  }

  // Once the supervisor has gone.
  void finish() {
    if (gate_) stop();
    if (is_run_open_) log_->write({.event = audit::Event::exit, .error = "the gate's supervisor has died"});
  }

 private:
  GateStatus status() const {
    const auto contained = gate_->containment();
    return {*gate_->connection_count(), log_->available() ? "" : log_->failure(),
            gate_->store() != nullptr ? gate_->store()->failure() : "", contained->quarantined,
            contained->revoked.size()};
  }

  void set_up(GateSetup setup, std::vector<Fd>& descriptors) {
    void* position = nullptr;
    if (setup.log.is_stream)
      position =
          ::mmap(nullptr, sizeof(audit::ChainPosition), PROT_WRITE, MAP_SHARED, descriptors.at(1).get(), 0);
    if (position == MAP_FAILED) must(-1, "cannot share the end of the log's chain");
    log_ = audit::Log::open(
               setup.log, std::move(descriptors.at(0)), [this] { return supervisor_.renew_log(); },
               setup.signing_key, static_cast<audit::ChainPosition*>(position))
               .value();
    const auto& settings = setup.settings;
    log_->observe(std::bind_front(&Activity::see, &activity_));
    if (settings.for_box) {
      log_->observe([this](const audit::Record& record) {
        traffic_.see(record);
        notices_.see(record);
        denial_file_.see(record);
      });
      notices_.ctl_flags = settings.ctl_flags;
      find_process_ = std::bind_front(&SupervisorLink::find_process, &supervisor_);
    }
    if (setup.has_alert_command) {
      log_->observe(
          [this, choice = AlertChoice(setup.alerts_on_denials)](const audit::Record& record) mutable {
            if (choice.wants(record, Clock::now())) supervisor_.alert(log_->to_json(record));
          });
    }
    proxy::GateOptions options{
        .for_box = settings.for_box,
        .threads = settings.threads,
        .find_process = find_process_,
        .ask = std::bind_front(&SupervisorLink::ask_user, &supervisor_),
        .ctl_flags = settings.ctl_flags,
        .read_resolver_file = std::bind_front(&SupervisorLink::read_resolver_file, &supervisor_),
        .read_system_roots = [this] { return supervisor_.read_system_roots(); },
        .check_pins = std::bind_front(&SupervisorLink::check_pins, &supervisor_),
        .login_store = std::bind_front(&SupervisorLink::use_login_store, &supervisor_),
        .captures_one_namespace = settings.captures_one_namespace,
        .listener_tls = settings.listener_tls,
        .other_listeners = settings.other_listeners,
        .placeholders = settings.placeholders,
        .canaries = settings.canaries};
    options.store = settings.store;
    if (options.store) options.leases = std::make_shared<policy::LeaseTable>();
    for (const auto& range : settings.balancers)
      options.balancers.push_back(policy::AddressRange::parse(range).value());
    gate_.emplace(*log_, std::move(options));
  }

  std::vector<std::string> prepare(GateConfiguration configuration) {
    configuration.inputs.leaves_out_listed_names = false;
    const auto policy = policy::load_policy(configuration.sources, configuration.inputs).value();
    if (policy->hash != configuration.hash)
      throw Failure("the gate has read another policy than its supervisor");
    gate_->prepare(policy, configuration.inputs.files);
    mcp_rule_ = policy->mcp;
    return policy->warnings;
  }

  void listen(const std::vector<std::ptrdiff_t>& counts, std::vector<Fd>& descriptors) {
    GateListeners listeners;
    auto next = std::make_move_iterator(descriptors.begin());
    for (std::size_t index = 0; index < counts.size(); next += counts[index++])
      listeners.lists().at(index)->assign(next, next + counts[index]);
    for (auto& socket : listeners.metrics)
      metrics_.emplace(std::move(socket), *log_, gate_->connection_count(),
                       gate_->store() != nullptr ? gate_->store()->health() : nullptr);
    gate_->start(std::move(listeners.proxy));
    for (auto& socket : listeners.refusals) refusals_.emplace(std::move(socket), *log_, find_process_);
    if (metrics_) metrics_->set_ready(true);
  }

  void record(const std::vector<audit::Record>& records) {
    audit::Batch batch;
    for (const auto& one : records) {
      log_->add(batch, one);
      if (one.event == audit::Event::start || one.event == audit::Event::exit)
        is_run_open_ = one.event == audit::Event::start;
    }
    if (log_->write(batch)) return;
    if (records.front().event == audit::Event::start) is_run_open_ = false;
    throw Failure(log_->failure());
  }

  void stop() {
    if (metrics_) metrics_->set_ready(false);
    refusals_.reset();
    mcp_relay_.reset();
    gate_->stop();
  }

  SupervisorLink& supervisor_;
  const GateProtections protections_;
  proxy::FindProcess find_process_;
  TrafficTotals traffic_;
  Activity activity_;
  Notices notices_;
  DenialFile denial_file_;
  bool is_run_open_ = false;
  std::unique_ptr<audit::Log> log_;
  std::optional<proxy::Metrics> metrics_;
  std::optional<proxy::Gate> gate_;
  std::optional<RefusalRecorder> refusals_;
  std::shared_ptr<const policy::McpRule> mcp_rule_;  // of the prepared policy
  std::optional<McpStdioRelay> mcp_relay_;
};

}  // namespace

int gate_main() {
  ::prctl(PR_SET_NAME, kGateProcessName);
  raise_descriptor_limit();
  const OrderChannel orders((Fd(kOrdersDescriptor)));
  SupervisorLink supervisor((Fd(kRequestsDescriptor)));
  diagnostics::redirect(std::bind_front(&SupervisorLink::tell, &supervisor));
  try {
    OrderHandler handler(supervisor, confine_gate());
    while (auto order = orders.receive({.text = SIZE_MAX})) {
      OrderMessage answer{order->kind};
      try {
        answer.text = handler.obey(*order);
      } catch (const std::exception& failure) {
        answer = {order->kind, 1, failure.what()};
      }
      orders.send(answer);
    }
    handler.finish();
    return 0;
  } catch (const std::exception& failure) {
    diagnostics::error(failure.what());
    return 1;
  }
}

}  // namespace weir::app
