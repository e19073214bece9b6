#include "app/supervisor/requests.hpp"

#include <algorithm>
#include <cerrno>

#include "app/mcp/pin_format.hpp"
#include "proxy/limits.hpp"

namespace weir::app {
namespace {

using Served = Result<RequestMessage>;

RequestMessage failed(GateRequest kind, const Error& error) {
  return {kind, error.code != 0 ? error.code : EIO, error.message};
}

// The text is made printable where it is printed.
Served serve_tell(std::string_view text, const GateServices& services) {
  const auto diagnostic = sandbox::decode<Diagnostic>(text);
  if (!diagnostic || diagnostic->level > diagnostics::Level::debug ||
      diagnostic->text.size() > kMaxDiagnosticBytes)
    return Error{"a malformed message"};
  services.tell(*diagnostic);
  return RequestMessage{GateRequest::tell};
}

// The gate has no say in the command, only in its input, which is one line.
Served serve_alert(const std::string& record, const GateServices& services) {
  if (!services.alert) return Error{"an alert, though there is no command for it"};
  const auto is_control = [](unsigned char byte) { return byte < ' ' || byte == 0x7f; };
  if (!record.starts_with(R"({"v":)") || !record.ends_with("}\n") ||
      std::ranges::count_if(record, is_control) != 1)
    return Error{"a malformed alert"};
  services.alert(record);
  return RequestMessage{GateRequest::alert};
}

// The gate names no path. It can bring a rotation about only by filling its file.
Served serve_renew_log(const GateServices& services) {
  auto next = services.renew_log();
  if (!next) return failed(GateRequest::renew_log, next.error());
  RequestMessage answer{GateRequest::renew_log, 0, sandbox::encode(next->change)};
  if (next->fd) answer.descriptors.push_back(std::move(next->fd));
  return answer;
}

// Only the box's processes are searched.
Served serve_find_process(std::string_view text, const GateServices& services) {
  const auto sockets = sandbox::decode<std::vector<proxy::SocketQuery>>(text);
  if (!sockets || sockets->size() > proxy::kMaxSocketQueries || !services.find_process)
    return Error{"a malformed question about sockets"};
  return RequestMessage{GateRequest::find_process, 0, sandbox::encode(services.find_process(*sockets))};
}

Served serve_resolver_file(const std::string& path, const GateServices& services) {
  if (path != dns::kResolvConf && path != dns::kHostsFile)
    return Error{"a request for a file that is not the resolver's"};
  auto content = services.read_resolver_file(path);
  if (!content) return failed(GateRequest::resolver_file, content.error());
  return RequestMessage{GateRequest::resolver_file, 0, std::move(*content)};
}

// The file must be one of the policy's, and only its first list is written to it.
Served serve_check_pins(std::string_view text, const GateServices& services) {
  using Occasion = policy::PinQuery::Occasion;
  const auto query = sandbox::decode<policy::PinQuery>(text);
  const auto is_fit = [&](const policy::ToolDefinition& tool) {
    return is_fit_for_pins(tool) && tool.text.empty() == (query->occasion == Occasion::call);
  };
  if (!query || !services.check_pins || query->occasion > Occasion::end_of_list ||
      !std::ranges::all_of(query->tools, is_fit))
    return Error{"a malformed question about pins"};
  const auto states = services.check_pins(*query);
  if (!states) return failed(GateRequest::check_pins, states.error());
  return RequestMessage{GateRequest::check_pins, 0, sandbox::encode(*states)};
}

// QuestionList checks the question itself, and bounds how many there are.
Served serve_ask(std::string_view text, const GateServices& services) {
  const auto held = sandbox::decode<proxy::HeldRequest>(text);
  if (!held || !services.ask) return Error{"a malformed question for the user"};
  return RequestMessage{GateRequest::ask, 0, sandbox::encode(services.ask(*held))};
}

// LoginStore serves only the policy's log-ins, so the gate names no path.
Served serve_login_store(std::string_view text, const GateServices& services) {
  const auto query = sandbox::decode<proxy::LoginQuery>(text);
  if (!query || !services.login_store || query->step > proxy::LoginQuery::Step::unlock ||
      query->text.size() > proxy::limits::kLoginStoreBytes)
    return Error{"a malformed question about a log-in"};
  const auto stored = services.login_store(*query);
  if (!stored) return failed(GateRequest::login_store, stored.error());
  return RequestMessage{GateRequest::login_store, 0, sandbox::encode(*stored)};
}

}  // namespace

Served serve_request(const RequestMessage& request, const GateServices& services) {
  const auto& text = request.text;
  if (request.number != 0 || !request.descriptors.empty()) return Error{"a malformed request"};
  if (request.kind == GateRequest::tell) return serve_tell(text, services);
  if (request.kind == GateRequest::alert) return serve_alert(text, services);
  if (request.kind == GateRequest::renew_log && text.empty()) return serve_renew_log(services);
  if (request.kind == GateRequest::find_process) return serve_find_process(text, services);
  if (request.kind == GateRequest::resolver_file) return serve_resolver_file(text, services);
  if (request.kind == GateRequest::check_pins) return serve_check_pins(text, services);
  if (request.kind == GateRequest::system_roots && text.empty())
    return RequestMessage{request.kind, 0, services.read_system_roots()};
  if (request.kind == GateRequest::ask) return serve_ask(text, services);
  if (request.kind == GateRequest::login_store) return serve_login_store(text, services);
  return Error{"an unknown request"};
}

}  // namespace weir::app
