#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "app/control/answers.hpp"
#include "app/control/containment_file.hpp"
#include "app/supervisor/gate_supervisor.hpp"

namespace weir::app {

// The code of an Error whose text is a whole answer, which shows that something is wrong.
constexpr int kUnhealthy = -1;

// A gate's policy, and how to get it again.
struct Reloadable {
  policy::PolicySources sources;
  std::shared_ptr<const policy::Policy> first;
  // Throws Failure for a policy that the command would not have started with.
  std::function<void(const policy::Policy&)> check;
  bool for_box = false;
};

// The way into a box that does not lead through its gate. Both are empty without a box.
struct PublishedPorts {
  // Offers a port of the box, given as [HOSTPORT:]PORT, and says where.
  std::function<Result<std::string>(std::string_view ports)> add;
  std::function<void(bool)> set_quarantined;
};

// What an operator can do to a live gate. Each change is recorded, and each result is text for a
// person. Thread-safe.
class Actions {
 public:
  // `state` may be null. What it holds takes effect here, so construct this before the gate starts.
  Actions(GateSupervisor& gate, Reloadable reloadable, const ContainmentFile* state,
          std::optional<ApprovalFile> approvals, PublishedPorts ports = {});

  // Call it once the log has its `start`, and before any traffic.
  void apply_approvals() { answers_.apply_approvals(*reloadable_.first); }
  Questions& questions() { return answers_; }

  // A reload has a call of its own.
  Result<std::string> perform(const ControlRequest& request);
  // `cause` goes into the record: "ctl", "signal", "file" or "retry". A retry that fails as the last
  // reload did is not recorded, and its error's code is EALREADY.
  Result<std::string> reload(std::string_view cause);
  bool last_reload_failed();

  // The files of the policy in force.
  std::vector<std::string> policy_files();

 private:
  Result<std::string> status();
  Result<std::string> activity();
  void revoke_ahead(const std::vector<std::string>& ids);
  Result<> send_containment();
  std::string report_on_reload(const policy::Policy& former, const std::vector<std::string>& warnings) const;
  Result<> check_subject(const std::string& action, const std::string& subject);
  Result<std::string> contain(const ControlRequest& request);
  Result<std::string> publish(const ControlRequest& request);
  Result<std::string> load_again(std::string_view cause);
  std::shared_ptr<const policy::Policy> current_policy();

  std::mutex reloading_;
  std::mutex mutex_;
  GateSupervisor& gate_;
  const Reloadable reloadable_;
  std::shared_ptr<const policy::Policy> policy_;
  const ContainmentFile* state_;
  proxy::Containment containment_;
  std::set<std::string> revoked_ahead_;  // by a policy file that is not in force yet
  std::string reload_error_;
  const Instant started_ = Clock::now();
  const PublishedPorts ports_;
  LiveRuleList rules_{gate_, [this] { return current_policy(); }, reloadable_.for_box};
  Answers answers_;
};

}  // namespace weir::app
