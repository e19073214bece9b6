// What the supervisor reads from a gate that has been taken over.
#include <sys/socket.h>

#include <algorithm>

#include "app/gate/traffic.hpp"
#include "app/mcp/pin_format.hpp"
#include "app/supervisor/requests.hpp"
#include "base/file.hpp"
#include "tests/fuzz/target.hpp"

namespace weir::fuzz {
namespace {

using app::GateRequest;

// It must fit a socket's buffer.
constexpr std::size_t kMaxGateInput = 128 * 1024;

const app::GateServices kCheckingServices = {
    .tell =
        [](const app::Diagnostic& told) {
          require(told.level <= diagnostics::Level::debug && told.text.size() <= app::kMaxDiagnosticBytes,
                  "a message has a level and a bound");
        },
    .alert =
        [](const std::string& record) {
          require(record.find('\n') == record.size() - 1, "an alert is one line");
        },
    .renew_log = [] { return audit::NextLogFile(); },
    .find_process = [](const auto& sockets) { return std::vector<proxy::Process>(sockets.size()); },
    .read_resolver_file =
        [](const std::string& path) {
          require(path == "/etc/hosts" || path == "/etc/resolv.conf", "only the resolver's files are read");
          return std::string();
        },
    .read_system_roots = [] { return std::string(); },
    .check_pins =
        [](const policy::PinQuery& query) {
          app::PinnedTools tools;
          for (const auto& tool : query.tools) tools[tool.name] = tool.text;
          require(app::parse_pins(app::write_pins(tools)).value() == tools,
                  "a pin file gets only the tools that were named");
          return std::vector<policy::PinState>(query.tools.size());
        }};

template <class Answer>
void check_answer(std::string_view text) {
  const auto answer = sandbox::decode<Answer>(text);
  require(!answer || sandbox::encode(*answer).size() <= text.size(), "an answer holds no more than was sent");
}

bool gate_messages(std::string_view input) {
  const auto [gate, supervisor] = app::RequestChannel::pair();
  write_all(gate.fd(), input.substr(0, kMaxGateInput)).value();
  ::shutdown(gate.fd(), SHUT_WR);
  bool taken = false;
  while (const auto request = supervisor.receive({.text = app::kMaxGateRequestBytes, .descriptors = 0})) {
    check_answer<app::GateProtections>(request->text);
    check_answer<app::GateProvisions>(request->text);
    check_answer<std::vector<std::string>>(request->text);
    check_answer<app::GateStatus>(request->text);
    check_answer<app::TrafficTotals>(request->text);
    taken = app::serve_request(*request, kCheckingServices).has_value();
  }
  return taken;
}

std::string frame_of(GateRequest kind, const std::string& text = {}) {
  return sandbox::encode(kind) + sandbox::encode(0) + sandbox::encode(text);
}

}  // namespace

Target gate_target() {
  const app::TrafficTotals totals{.spent_budgets = {"upload"},
                                  .destinations = {{{"a.example", 443}, {1, 2}}}};
  return {
      "gate",
      gate_messages,
      "app/supervisor/requests|sandbox/(channel|encoding)",
      {frame_of(GateRequest::tell, sandbox::encode(app::Diagnostic{diagnostics::Level::info, "denied"})),
       frame_of(GateRequest::check_pins, sandbox::encode(policy::PinQuery{
                                             "/pin", {{"a", " {}\n"}}, policy::PinQuery::Occasion::list})),
       frame_of(GateRequest::alert, "{\"v\":1}\n") + frame_of(GateRequest::renew_log),
       frame_of(GateRequest::find_process, sandbox::encode(std::vector<proxy::SocketQuery>(2))),
       frame_of(GateRequest::resolver_file, "/etc/hosts"),
       frame_of(GateRequest::tell, sandbox::encode(totals)) + frame_of(GateRequest::system_roots)}};
}

}  // namespace weir::fuzz
