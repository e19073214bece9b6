#include "app/control/actions.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "app/control/pending_changes.hpp"
#include "app/start_record.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "logtools/query/wording.hpp"

namespace weir::app {
namespace {

constexpr std::size_t kLongestSubject = 256;

}  // namespace

Actions::Actions(GateSupervisor& gate, Reloadable reloadable, const ContainmentFile* state,
                 std::optional<ApprovalFile> approvals, PublishedPorts ports)
    : gate_(gate),
      reloadable_(std::move(reloadable)),
      policy_(reloadable_.first),
      state_(state),
      ports_(std::move(ports)),
      answers_(gate, rules_, std::move(approvals)) {
  if (state_ == nullptr) return;
  containment_ = state_->read();
  (gate_.has_store() ? gate_.offer_to_store(containment_) : gate_.contain(containment_)).value();
}

Result<std::string> Actions::perform(const ControlRequest& request) {
  const auto& action = request.action;
  if (action == "pending") return answers_.list(request);
  if (action == "approve" || action == "reject") return answers_.answer(request);
  if (action == "rules") return rules_.list();
  if (action == "remove") return rules_.remove(request);
  if (action == "allow" || action == "deny") {
    auto report = rules_.add(request);
    answers_.settle();
    return report;
  }
  if (action == "publish") return publish(request);
  const std::lock_guard lock(mutex_);
  if (action == "status") return status();
  if (action == "activity") return activity();
  if (action == "connections") return gate_.connections();
  if (action == "quarantine" || action == "release" || action == "revoke") return contain(request);
  return Error{"this gate does not know that request; it is weir " + std::string(version())};
}

std::shared_ptr<const policy::Policy> Actions::current_policy() {
  const std::lock_guard lock(mutex_);
  return policy_;
}

Result<std::string> Actions::publish(const ControlRequest& request) {
  if (!ports_.add) return Error{"only \"weir run\" has a box whose ports can be published"};
  auto ports = ports_.add(request.subject);
  if (!ports) return ports;
  audit::JsonMembers members;
  members.text("action", "publish").text("user", request.user);
  const auto recorded =
      gate_.record({.event = audit::Event::control, .detail = *ports, .extra = members.members()});
  if (!recorded) return Error{recorded.error().message + "\nit is in force all the same"};
  return "published " + *ports;
}

Result<std::string> Actions::reload(std::string_view cause) {
  auto report = load_again(cause);
  answers_.settle();
  return report;
}

Result<std::string> Actions::load_again(std::string_view cause) {
  const std::lock_guard one_at_a_time(reloading_);
  // A credential's command may take long, and a quarantine must not wait for it.
  std::unique_lock lock(mutex_, std::defer_lock);
  audit::JsonMembers members;
  try {
    // A pipe has been read to its end, and would now give a policy that allows nothing.
    for (const auto& name : reloadable_.sources.files()) {
      if (struct stat file{}; ::stat(name.c_str(), &file) == 0 && !S_ISREG(file.st_mode))
        throw Failure("the policy did not come from a file, so it cannot be read again");
    }
    policy::PolicyInputs inputs{.leaves_out_listed_names = true};
    if (policy_->tokens) revoke_ahead(policy::revoked_tokens_in(reloadable_.sources, inputs));
    const auto next = LoadedPolicy::load(reloadable_.sources, std::move(inputs));
    reloadable_.check(*next.policy);
    const auto warnings = gate_.prepare(next);
    lock.lock();
    auto changed = start_members(*next.policy);
    changed.text("cause", cause);
    gate_.record({.event = audit::Event::reload, .extra = changed.members()}).value();
    gate_.activate(*next.policy);
    reload_error_.clear();
    if (!std::exchange(revoked_ahead_, {}).empty()) send_containment().value();
    return report_on_reload(*std::exchange(policy_, next.policy), warnings);
  } catch (const std::exception& failure) {
    if (!lock) lock.lock();
    const auto earlier = std::exchange(reload_error_, failure.what());
    // By name, so that nobody takes a token for revoked whose line could not be read.
    if (!revoked_ahead_.empty()) {
      constexpr std::size_t kMostNamed = 10;
      reload_error_ += fmt::format("\nwhat was added to tokens.revoked is in force all the same: {}",
                                   revoked_ahead_.size() > kMostNamed
                                       ? logtools::counted(revoked_ahead_.size(), "token")
                                       : fmt::format("{}", fmt::join(revoked_ahead_, ", ")));
    }
    members.text("cause", cause).text("policy_hash", policy_->hash);
    if (cause == "retry" && reload_error_ == earlier) return Error{reload_error_, EALREADY};
    // If this cannot be written now, it is kept and written late.
    static_cast<void>(
        gate_.record({.event = audit::Event::reload, .error = reload_error_, .extra = members.members()}));
    return Error{reload_error_ + "\nnot reloaded: the old policy stays in force"};
  }
}

// A leaked token must not stay valid because a secret is missing, or while a slow command runs.
void Actions::revoke_ahead(const std::vector<std::string>& ids) {
  const std::lock_guard lock(mutex_);
  const auto before = revoked_ahead_.size();
  for (const auto& id : ids) {
    if (!policy_->is_revoked(id)) revoked_ahead_.insert(id);
  }
  if (revoked_ahead_.size() > before) send_containment().value();
}

Result<> Actions::send_containment() {
  // Another replica may have released what this one has quarantined.
  auto all = gate_.has_store() ? proxy::Containment() : containment_;
  all.revoked.insert(revoked_ahead_.begin(), revoked_ahead_.end());
  return gate_.contain(all);
}

std::string Actions::report_on_reload(const policy::Policy& former,
                                      const std::vector<std::string>& warnings) const {
  auto report = "reloaded: the policy is now " + policy_->hash.substr(0, 12);
  const auto is_built_in = [](const auto& layer) { return layer.path.empty(); };
  if (std::ranges::all_of(policy_->layers, is_built_in) && policy_->hash == former.hash) {
    report =
        "no rule has changed: there is no policy file, so only the secrets and lists that flags name were "
        "read again\n"
        "to change the rules, use \"weir ctl allow\" and \"weir ctl deny\", or start weir with -p FILE";
  }
  for (const auto& warning : warnings) report += "\nwarning: " + warning;
  for (const auto& key : keys_that_need_a_restart(*reloadable_.first, *policy_, reloadable_.for_box)) {
    report +=
        fmt::format("\nwarning: the change to {} did not take effect; it waits for the next start", key);
  }
  return report;
}

bool Actions::last_reload_failed() {
  const std::lock_guard lock(mutex_);
  return !reload_error_.empty();
}

std::vector<std::string> Actions::policy_files() {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> paths;
  paths.reserve(policy_->named_files.size());
  for (const auto& file : policy_->named_files) {
    if (!policy_->mcp_pins.contains(file.path)) paths.push_back(file.path);
  }
  return paths;
}

Result<std::string> Actions::status() {
  const auto gate = gate_.status();
  if (!gate) return gate.error();
  std::string quarantined;
  for (const auto& name : gate->quarantined) (quarantined += quarantined.empty() ? "" : " ") += name;
  auto text = fmt::format(
      "version      {}\nrun          {}\nup           {} s\npolicy       {}\nmode         {}\nlog          "
      "{}\n"
      "connections  {}\nquarantined  {}\nrevoked      {}",
      version(), gate_.run(),
      std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - started_).count(), policy_->hash,
      to_string(policy_->default_client().mode), gate->log_failure.empty() ? "writable" : gate->log_failure,
      gate->connections, quarantined.empty() ? "none" : quarantined, gate->revoked);
  if (gate_.has_store())
    text += "\nstore        " + (gate->store_failure.empty() ? "connected" : gate->store_failure);
  if (!reload_error_.empty()) text += "\nlast reload  failed: " + reload_error_;
  // For a script or a health check, which reads only the exit code.
  if (!reload_error_.empty() || !gate->log_failure.empty() || !gate->store_failure.empty())
    return Error{text, kUnhealthy};
  return text;
}

// For `weir watch`: a line of the supervisor's, and the gate's answer unread.
Result<std::string> Actions::activity() {
  const auto gate = gate_.status();
  auto traffic = gate_.activity();
  if (!gate || !traffic) return gate ? traffic.error() : gate.error();
  audit::JsonMembers members;
  members.text("run", gate_.run())
      .flag("box", reloadable_.for_box)
      .text("mode", to_string(policy_->default_client().mode));
  members.number("up_s", std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - started_).count());
  return members.text("log_failure", gate->log_failure).to_object() + "\n" + *traffic;
}

Result<> Actions::check_subject(const std::string& action, const std::string& subject) {
  const auto gate = gate_.status();
  if (!gate) return gate.error();
  const bool knows_clients = policy_->names_clients && !reloadable_.for_box;
  const bool is_everyone = action != "revoke" && subject == proxy::kEveryone;
  if (!knows_clients && !is_everyone) {
    return Error{
        "this gate's policy has no \"clients\", so it knows no client and no token\n"
        "\"weir ctl quarantine\" and \"weir ctl release\" without a name apply to all its traffic"};
  }
  if (subject.empty() || subject.size() > kLongestSubject || printable(subject) != subject) {
    return Error{"a client's name or a token's id is up to 256 printable characters"};
  }
  if (action == "revoke" && subject.starts_with("eyJ"))
    return Error{"that is a token; give its id, the token_id of its records"};
  if (action == "revoke" && gate->revoked >= kMostContained) {
    return Error{fmt::format("100,000 tokens are revoked already; replace the signing key, then {}",
                             gate_.has_store() ? "move the gates to a new --store-prefix"
                                               : "remove them from the --state folder")};
  }
  if (action == "revoke" || (action == "release" && gate->quarantined.contains(subject))) return {};
  if (is_everyone && knows_clients)
    return Error{"this gate has several clients; name one: weir ctl " + action + " CLIENT"};
  if (action == "release")
    return Error{(is_everyone ? "this sandbox" : "\"" + subject + "\"") + " is not in quarantine"};
  if (!is_everyone && policy_->find_client(subject) == nullptr)
    return Error{"the policy has no client \"" + subject + "\""};
  return {};
}

Result<std::string> Actions::contain(const ControlRequest& request) {
  const auto& action = request.action;
  const bool revoking = action == "revoke";
  const bool releasing = action == "release";
  const auto subject = request.subject.empty() && !revoking ? std::string(proxy::kEveryone) : request.subject;
  if (auto checked = check_subject(action, subject); !checked) return checked.error();

  audit::JsonMembers members;
  members.text("action", action).text("user", request.user);
  audit::Record record{.event = audit::Event::control, .extra = members.members()};
  (revoking ? record.token_id : record.client) = subject;
  auto kept = gate_.record(record);
  // To shut somebody out does not wait for a record, but to let them back in does.
  if (releasing && !kept) return Error{kept.error().message + "\nnothing has changed"};
  if (releasing) {
    containment_.quarantined.erase(subject);
  } else {
    (revoking ? containment_.revoked : containment_.quarantined).insert(subject);
  }
  if (ports_.set_quarantined) ports_.set_quarantined(!containment_.quarantined.empty());
  Result<std::string> not_shared = "";
  if (gate_.has_store()) {
    not_shared = gate_.share({action, subject});
  } else if (const auto sent = send_containment(); !sent) {
    not_shared = sent.error();
  }

  if (state_ != nullptr) {
    if (auto stored = state_->write(containment_); !stored) kept = std::move(stored);
  }
  if (!not_shared) return not_shared.error();
  if (!not_shared->empty()) {
    return Error{*not_shared +
                 "\nit is in force on this replica only, which will pass it on when it can; until then, "
                 "repeat it on the others"};
  }
  if (!kept) return Error{kept.error().message + "\nit is in force all the same"};
  auto report = (revoking    ? "revoked "
                 : releasing ? "released "
                             : "quarantined ") +
                (!revoking && subject == proxy::kEveryone ? "this sandbox" : subject);
  if (state_ == nullptr && !releasing && !gate_.has_store() && !reloadable_.for_box)
    report += "\nwarning: this gate has no --state, so a restart will forget that";
  return report;
}

}  // namespace weir::app
