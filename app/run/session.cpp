#include "app/run/session.hpp"
#include "app/prompt/terminal_prompt.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <iterator>

#include "app/agent/agent_run.hpp"
#include "app/control/control_socket.hpp"
#include "app/run/box_home.hpp"
#include "app/run/browser_trust.hpp"
#include "app/run/fail_on.hpp"
#include "app/run/git_credentials.hpp"
#include "app/run/host_commands.hpp"
#include "app/run/preset_files.hpp"
#include "app/run/prune.hpp"
#include "app/run/records.hpp"
#include "app/run/run_files.hpp"
#include "app/run/summary.hpp"
#include "app/ssh/agent.hpp"
#include "app/start_record.hpp"
#include "app/supervisor/aws_keys.hpp"
#include "base/descriptor_limit.hpp"
#include "base/diagnostics.hpp"
#include "base/file.hpp"
#include "base/job_queue.hpp"
#include "base/kernel.hpp"
#include "launcher/git/box_files.hpp"
#include "launcher/overlay/stage.hpp"
#include "launcher/process/environment.hpp"
#include "proxy/tls/box_trust.hpp"

namespace weir::app {
namespace {

// Otherwise a file that weir opens would take the place of a closed stream.
void open_standard_streams() {
  for (int stream = 0; stream < 3; ++stream) {
    if (::fcntl(stream, F_GETFD) < 0) must(::open("/dev/null", O_RDWR), "cannot open /dev/null");
  }
}

bool has_own_trust(const policy::Policy& policy) {
  return policy.needs_inspection || policy.tls.ca || !policy.tls.trust.empty();
}

proxy::SystemRoots roots_for_box(const policy::Policy& policy, GateSupervisor& gate) {
  if (has_own_trust(policy) || policy.network.ask.is_on()) return *gate.system_roots();
  return proxy::SystemRoots::find(proxy::SystemRoots::Folder::only_without_bundle);
}

GateListeners provision_box(launcher::BoxSupervisor& supervisor, const launcher::Launch& launch,
                            const BoxSettings& settings, GateSupervisor& gate, BoxHome& home,
                            const proxy::SystemRoots& roots) {
  auto given = gate.activate(*settings.policy);
  proxy::Provisions provisions{given.placeholders}, standby;
  const auto& policy = *settings.policy;
  const bool needs_trust = has_own_trust(policy);
  if (needs_trust) {
    proxy::provide_trust(provisions, given.extra_roots_pem, roots);
  } else if (launcher::can_place(launch.files, proxy::kStandbyFolder)) {
    standby = proxy::standby_trust(given.extra_roots_pem, roots, [&](const std::string& path) {
      const auto hides_it = [&](const std::string& hidden) { return launcher::is_within(path, hidden); };
      return launch.files.shows(path) && !launch.files.lets_change(path) &&
             std::ranges::none_of(launch.files.hidden, hides_it);
    });
  }

  auto files = launcher::generated_system_files(launch.host);
  const auto& client = settings.policy->default_client();
  const auto for_git = git_settings_for_credentials(client, provisions.variables);
  for (auto& file : launcher::files_for_git(launch.host, launch.files, for_git))
    files.push_back(std::move(file));
  for (auto& file : standby.files) files.push_back({file.path, std::move(file.content)});
  auto for_tools = std::move(standby.variables);
  add_settings_of_presets(*settings.policy, launch.files, files, for_tools);
  std::ranges::move(variables_for_gh(client, provisions.variables), std::back_inserter(for_tools));
  std::ranges::move(variables_for_aws(client), std::back_inserter(for_tools));
  ssh::provide_for_ssh(settings.policy->sandbox.ssh_agent, launch, files, for_tools);
  if (needs_trust || policy.network.ask.is_on())
    provide_browser_trust(given.extra_roots_pem, roots, launch.files, files, for_tools);
  for (auto& [name, content] : given.decoys) {
    const auto path =
        std::string(launch.files.shows("/run/weir") ? "/etc/weir/" : "/run/weir/") + name + ".json";
    for (auto& variable : provisions.variables) {
      if (variable.name == name) variable.value = path;
    }
    files.push_back({path, std::move(content)});
  }
  for (auto& file : provisions.files) files.push_back({file.path, std::move(file.content)});
  auto environment = launcher::box_environment(launch.host, launch.run.id, for_tools, settings.env);
  for (const auto& [name, value] : provisions.variables) environment[name] = value;
  // weir does not set this one. If it is passed in, AWS's tools heed no other, and would miss the run's CA.
  if (needs_trust && environment.contains("AWS_CA_BUNDLE"))
    environment["AWS_CA_BUNDLE"] = environment["SSL_CERT_FILE"];
  warn_of_unseen_registries(*settings.policy, launch.host, launch.files, environment);

  files.insert(files.end(), launch.canaries.files.begin(), launch.canaries.files.end());
  home.furnish(given.placeholders, files);
  provide_for_agent(settings, launch, home, files, environment);
  auto network = supervisor.provision(std::move(files), std::move(environment));
  GateListeners listeners{{std::move(network.proxy), std::move(network.capture), std::move(network.dns_udp),
                           std::move(network.dns_tcp), std::move(network.host_ports)}};
  if (network.refusals) listeners.refusals.push_back(std::move(network.refusals));
  return listeners;
}

// Only a run with a folder of its own is sure to hide the state folder from its box.
std::optional<ApprovalFile> approvals_of(const launcher::Launch& launch) {
  if (launch.run.folder.empty()) return std::nullopt;
  return ApprovalFile::of_project(project_of(launch.host.working_directory, launch.host.home)).value();
}

Result<std::string> publish_port(launcher::BoxSupervisor& supervisor, std::string_view text) {
  const auto port = policy::parse_published_port(text);
  if (!port) return port.error();
  if (const auto published = supervisor.publish(*port); !published) return published.error();
  return fmt::format("port {} of the box at 127.0.0.1:{}", port->in_box, port->on_host);
}

std::vector<proxy::Process> processes_behind(const std::vector<proxy::SocketQuery>& sockets,
                                             launcher::SocketOwners& owners) {
  std::vector<proxy::Process> found;
  for (const auto& [source, destination, udp] : sockets) {
    auto owner = owners.find(source, destination, udp).value_or(launcher::Owner());
    found.push_back({owner.pid, std::move(owner.program)});
  }
  return found;
}

// From the start of the box until nothing in it is alive.
void supervise(const BoxSettings& settings, GateSupervisor& gate, launcher::SocketOwners& owners,
               RunFiles& files, BoxHome& home, RunReport& report, launcher::InitProcess init) {
  const auto& policy = *settings.policy;
  const auto write_record = [&gate](const audit::Record& record) { return gate.record(record).has_value(); };
  launcher::BoxSupervisor supervisor(report.launch, write_record, owners, std::move(init));
  raise_descriptor_limit();  // after the box has started, so that it keeps the user's
  const auto& run = report.launch.run;
  proxy::SystemRoots roots;
  JobQueue meanwhile(1);
  meanwhile.post([&] { roots = roots_for_box(policy, gate); });
  gate.keep_logins_in(home.folder_of_held_tokens());
  gate.set_up({.for_box = true,
               .placeholders = home.placeholders(),
               .ctl_flags = run.folder.empty() ? "" : "--run " + run.id,
               .canaries = report.launch.canaries.secrets},
              policy, [&owners](const auto& sockets) { return processes_behind(sockets, owners); });
  gate.prepare({settings.sources, settings.inputs, settings.policy});
  meanwhile.finish();
  // Nothing can reach the gate until the command runs, which is after `start` is on record.
  gate.listen(provision_box(supervisor, report.launch, settings, gate, home, roots));
  if (policy.mcp) gate.relay_mcp(supervisor.take_diverted_streams());
  if (policy.mcp && policy.network.ask.is_on())
    diagnostics::warn(
        "weir asks about this server's own traffic, but not about the MCP calls to it, which only its rules "
        "allow");

  const auto check = [&](const policy::Policy& reloaded) {
    check_reload(report.launch.files, report.launch.host, policy, reloaded);
  };
  Actions actions(gate,
                  {.sources = settings.sources, .first = settings.policy, .check = check, .for_box = true},
                  nullptr, approvals_of(report.launch),
                  {std::bind_front(publish_port, std::ref(supervisor)),
                   std::bind_front(&launcher::BoxSupervisor::set_quarantined, &supervisor)});
  std::optional<ControlSocket> socket;
  if (!run.folder.empty()) socket.emplace(launcher::join(run.folder, kRunControlName));

  LoginWatch log_ins(settings, supervisor, owners, write_record);
  report.protections = supervisor.await_confinement(log_ins.listener());
  record_start(gate, policy, report.launch, report.protections).value();
  files.keep();
  gate.show_denials(supervisor.take_denial_file());
  actions.apply_approvals();
  const auto banner = introduce_agent(settings, report.launch, home);
  tell_of_missing_protections(report.protections);
  if (settings.nested && !report.protections.nested) diagnostics::warn(launcher::kNoNestingForRoot);
  warn_of_unused_host_proxy(policy);

  std::optional<ssh::Agent> ssh_agent;
  if (report.launch.ssh_agent >= 0) ssh_agent.emplace(policy.sandbox.ssh_agent, report.launch, write_record);
  std::optional<ControlServer> server;
  if (socket) server.emplace(*socket, actions);
  std::optional<TerminalPrompt> prompt;
  if (policy.network.ask.is_on() && supervisor.can_prompt()) {
    prompt.emplace(actions.questions(), report.launch.hot_key, TerminalTraits::from_environment());
    diagnostics::info("a request that lacks a rule will wait for you; to answer, press " +
                      prompt->hot_key.name());
  }
  home.hand_over();
  report.outcome =
      supervisor.run(gate.ended_descriptor(), log_ins.add_to(prompt ? &*prompt : nullptr, banner));
}

// Once the command may have run, no failure may keep the user from learning what it changed.
void supervise_and_look_back(const BoxSettings& settings, GateSupervisor& gate,
                             launcher::SocketOwners& owners, RunFiles& files, BoxHome& home,
                             RunReport& report, launcher::InitProcess init) {
  auto& outcome = report.outcome;
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (const std::exception& failure) {
      if (!files.is_kept()) throw;
      if (outcome.error.empty()) outcome.error = failure.what();
    }
  };
  attempt([&] { supervise(settings, gate, owners, files, home, report, std::move(init)); });
  attempt([&] { home.finish(outcome); });
  report.left_in_home = home.new_beside_project();
  auto traffic = gate.stop();
  report.has_traffic = traffic.has_value();
  if (traffic) report.traffic = std::move(*traffic);
  if (!traffic) outcome.error = traffic.error().message;
  // This stands if the search fails.
  for (const auto& [top, tree] : report.launch.files.before) report.files.unseen.push_back(top);
  attempt([&] {
    report.files = launcher::find_changes(report.launch.files, report.launch.run);
    if (!report.files.may_have_staged) launcher::remove_stages(report.launch.run);
  });
  for (const auto& key : report.traffic.spent_budgets)
    outcome.hits.push_back({.key = key, .hit = launcher::Limit::Effect::refuses});
}

}  // namespace

int run_in_box(const RunRequest& request) {
  check_fail_on(request);
  open_standard_streams();
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  const auto hot_key = launcher::HotKey::choose(request.ask_key).value();
  launcher::InitProcess init;  // it loads while the box is planned
  const auto& settings = request.settings;
  launcher::SocketOwners owners;
  GateSupervisor gate;  // and so does the gate
  const auto host = launcher::HostSystem::for_box(settings.nested);
  RunFiles files(request, host);
  launcher::Launch launch{.host = host,
                          .run = files.run(),
                          .command = request.command,
                          .limits = settings.limits,
                          .host_ports = settings.host_ports,
                          .published = settings.published,
                          .sanitize = request.sanitize};
  launch.diverts_streams = settings.policy->mcp != nullptr;
  const auto agent_socket = ssh::make_agent_socket(settings.policy->sandbox.ssh_agent);
  launch.ssh_agent = agent_socket.get();
  launch.hot_key = hot_key;
  RunReport report{.launch = launch};
  try {
    launcher::StagedTrees staged;
    for (const auto& stage : launcher::load_stages(launch.run))
      staged[stage.target] = launcher::scan_tree(stage.upper());
    launch.files =
        launcher::plan_files(launch.host, settings.files, files.guarded(), settings.policy->presets, staged);
    keep_box_from_commands(launch.files, host, *settings.policy);
    BoxHome home(settings, launch);
    if (settings.canaries) launch.canaries = launcher::make_canaries(launch.files);
    // AWS's tools read that file even if the variables hold a key.
    if (has_aws_credential(settings.policy->default_client()))
      std::erase_if(launch.canaries.files,
                    [](const auto& file) { return file.path.ends_with("/.aws/credentials"); });
    files.open_log(launch.files, gate);
    supervise_and_look_back(settings, gate, owners, files, home, report, std::move(init));
  } catch (const Failure& failure) {
    gate.close();
    files.record_refusal(launch, failure.what());
    throw;
  }
  const auto recorded = record_files_and_exit(gate, report);
  const auto receipt = files.has_receipt_file() ? files.write_receipt(report) : Result<>();
  // All is on record now, and what follows may wait for a reader that has stalled.
  launcher::let_next_sigterm_through();
  gate.close();
  // Standard error may be the very stream that has stalled, so nothing is told.
  if (report.outcome.was_terminated) ::_exit(report.outcome.exit_code());
  gate.finish_messages();
  tell_summary(report, *settings.policy);
  hint_at_pruning();
  (files.has_receipt_file() ? receipt : files.write_receipt(report)).value();
  if (!report.outcome.error.empty()) throw Failure(report.outcome.error);
  if (!recorded) throw Failure("the end of the run is not in the log: " + recorded.error().message);
  const int code = report.outcome.exit_code();
  return code != 0 ? code : exit_code_by_log(request, launch.run);
}

}  // namespace weir::app
