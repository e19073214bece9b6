#include "app/gate/supervisor_link.hpp"

#include <cerrno>

namespace weir::app {

Result<RequestMessage> SupervisorLink::ask(GateRequest request, std::string text) {
  const std::lock_guard lock(mutex_);
  auto answer = channel_.send({request, 0, std::move(text)}) ? channel_.receive() : std::nullopt;
  if (!answer) return Error{"the gate's supervisor has gone", EPIPE};
  if (answer->number != 0) return Error{std::move(answer->text), answer->number};
  return std::move(*answer);
}

// These two wait for their answer as well, which keeps them in order with what the supervisor does next.
void SupervisorLink::tell(diagnostics::Level level, std::string_view text) {
  static_cast<void>(ask(GateRequest::tell, sandbox::encode(Diagnostic{
                                               level, std::string(text.substr(0, kMaxDiagnosticBytes))})));
}

void SupervisorLink::alert(std::string record) {
  static_cast<void>(ask(GateRequest::alert, std::move(record)));
}

Result<audit::NextLogFile> SupervisorLink::renew_log() {
  auto answer = ask(GateRequest::renew_log);
  // The last records go to the file that the gate has.
  if (!answer && answer.error().code == EPIPE) return audit::NextLogFile();
  if (!answer) return answer.error();
  audit::NextLogFile next{sandbox::decode<audit::LogChange>(answer->text).value()};
  if (!answer->descriptors.empty()) next.fd = std::move(answer->descriptors.front());
  return next;
}

std::vector<proxy::Process> SupervisorLink::find_process(const std::vector<proxy::SocketQuery>& sockets) {
  const auto answer = ask(GateRequest::find_process, sandbox::encode(sockets));
  return answer ? sandbox::decode<std::vector<proxy::Process>>(answer->text).value()
                : std::vector<proxy::Process>(sockets.size());
}

Result<std::string> SupervisorLink::read_resolver_file(const std::string& path) {
  auto answer = ask(GateRequest::resolver_file, path);
  if (!answer) return answer.error();
  return std::move(answer->text);
}

Result<std::vector<policy::PinState>> SupervisorLink::check_pins(const policy::PinQuery& query) {
  const auto answer = ask(GateRequest::check_pins, sandbox::encode(query));
  if (!answer) return answer.error();
  return sandbox::decode<std::vector<policy::PinState>>(answer->text).value();
}

std::string SupervisorLink::read_system_roots() {
  const auto answer = ask(GateRequest::system_roots);
  return answer ? answer->text : "";
}

proxy::Asked SupervisorLink::ask_user(const proxy::HeldRequest& held) {
  const auto answer = ask(GateRequest::ask, sandbox::encode(held));
  return answer ? sandbox::decode<proxy::Asked>(answer->text).value()
                : proxy::Asked{.why = answer.error().message};
}

Result<std::optional<std::string>> SupervisorLink::use_login_store(const proxy::LoginQuery& query) {
  const auto answer = ask(GateRequest::login_store, sandbox::encode(query));
  if (!answer) return answer.error();
  return sandbox::decode<std::optional<std::string>>(answer->text).value();
}

}  // namespace weir::app
