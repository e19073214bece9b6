#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "app/gate/messages.hpp"

namespace weir::app {

// How the gate gets done what it may not do itself. Any thread may call; each call waits for its turn.
class SupervisorLink {
 public:
  explicit SupervisorLink(Fd socket) : channel_(std::move(socket)) {}

  void tell(diagnostics::Level level, std::string_view text);
  void alert(std::string record);
  Result<audit::NextLogFile> renew_log();
  std::vector<proxy::Process> find_process(const std::vector<proxy::SocketQuery>& sockets);
  Result<std::string> read_resolver_file(const std::string& path);
  std::string read_system_roots();
  Result<std::vector<policy::PinState>> check_pins(const policy::PinQuery& query);
  proxy::Asked ask_user(const proxy::HeldRequest& held);
  Result<std::optional<std::string>> use_login_store(const proxy::LoginQuery& query);

 private:
  Result<RequestMessage> ask(GateRequest request, std::string text = {});

  std::mutex mutex_;
  RequestChannel channel_;
};

}  // namespace weir::app
