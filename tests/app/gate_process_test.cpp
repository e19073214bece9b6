// The supervisor's side of the conversation, with the test playing a gate that has been taken over.
#include "app/supervisor/gate_process.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/socket.h>

#include <atomic>
#include <future>

#include "app/gate/supervisor_link.hpp"
#include "tests/lab/files.hpp"
#include "tests/lab/lab.hpp"

namespace weir::app {
namespace {

std::string sockets(std::size_t count) {
  return sandbox::encode(std::vector<proxy::SocketQuery>(count));
}

class HostileGate : public testing::Test {
 protected:
  void start(Duration timeout = kGateOrderTimeout, bool has_box_and_alerts = true) {
    hang_up();
    auto [own_orders, its_orders] = OrderChannel::pair();
    auto [own_requests, its_requests] = RequestChannel::pair();
    orders = std::move(its_orders);
    requests = std::move(its_requests);
    // The test speaks for it. It is there to be killed.
    const pid_t child = ::fork();
    if (child == 0) {
      for (;;) ::pause();
    }
    gate.emplace(child, std::move(own_orders), std::move(own_requests), timeout);
    GateServices services{
        .tell = [this](const Diagnostic&) { ++served; },
        .renew_log = [this] { return ++served, audit::NextLogFile(); },
        .read_resolver_file = [this](const std::string& path) { return ++served, "content of " + path; },
        .read_system_roots = [this] { return ++served, "roots"; }};
    if (has_box_and_alerts) {
      services.alert = [this](const std::string&) { ++served; };
      services.find_process = [this](const auto& sockets) {
        return ++served, std::vector<proxy::Process>(sockets.size());
      };
    }
    gate->serve(std::move(services));
  }
  void TearDown() override { hang_up(); }
  void hang_up() const { ::shutdown(requests.fd(), SHUT_RDWR); }

  // Gives how the gate ended.
  std::string end_after(const RequestMessage& request, bool has_box_and_alerts = true) {
    start(kGateOrderTimeout, has_box_and_alerts);
    requests.send(request, Clock::now() + Duration(1000));
    EXPECT_TRUE(lab::eventually([&] { return gate->has_ended(); }));
    return gate->end();
  }
  std::future<void> answer_with(OrderMessage answer) {
    return std::async(std::launch::async, [this, message = std::move(answer)] {
      orders.receive();
      orders.send(message);
    });
  }

  std::atomic<int> served = 0;
  std::optional<GateProcess> gate;
  OrderChannel orders;
  RequestChannel requests;
};

std::string told(std::size_t size, int level = 0) {
  return sandbox::encode(Diagnostic{static_cast<diagnostics::Level>(level), std::string(size, 'x')});
}

std::string alert_of(std::size_t size) {
  return R"({"v":)" + std::string(size - 7, '1') + "}\n";
}

TEST_F(HostileGate, IsServedWhileItKeepsToTheTable) {
  start();
  const auto answer_to = [&](GateRequest kind, const std::string& text) {
    requests.send({kind, 0, text});
    return requests.receive().value().text;
  };
  EXPECT_EQ(answer_to(GateRequest::tell, told(kMaxDiagnosticBytes)), "");
  EXPECT_EQ(answer_to(GateRequest::alert, alert_of(kMaxGateRequestBytes)), "");
  EXPECT_EQ(answer_to(GateRequest::resolver_file, "/etc/hosts"), "content of /etc/hosts");
  EXPECT_EQ(answer_to(GateRequest::system_roots, ""), "roots");
  EXPECT_EQ(answer_to(GateRequest::renew_log, ""), sandbox::encode(audit::LogChange::none));
  EXPECT_EQ(answer_to(GateRequest::find_process, sockets(64)),
            sandbox::encode(std::vector<proxy::Process>(64)));
  EXPECT_EQ(served, 6);
  EXPECT_FALSE(gate->has_ended());
}

TEST_F(HostileGate, IsKilledForAnyOtherRequestAndNothingIsDone) {
  const std::pair<GateRequest, std::string> cases[] = {
      {static_cast<GateRequest>(99), ""},
      {GateRequest::tell, told(kMaxDiagnosticBytes + 1)},
      {GateRequest::tell, told(1, 4)},
      {GateRequest::alert, "rm -rf ~\n"},
      {GateRequest::alert, alert_of(10) + alert_of(10)},
      {GateRequest::renew_log, "/home/user/.profile"},
      {GateRequest::find_process, "short"},
      {GateRequest::find_process, sockets(65)},
      {GateRequest::resolver_file, "/etc/shadow"},
      {GateRequest::resolver_file, std::string("/etc/hosts\0", 11)},
      {GateRequest::system_roots, "/etc/ssl/private"},
  };
  for (const auto& [kind, text] : cases)
    EXPECT_TRUE(end_after({kind, 0, text}).starts_with("the gate was killed for sending"))
        << text.substr(0, 20);
  EXPECT_TRUE(lab::contains(end_after({GateRequest::alert, 0, alert_of(10)}, false), "no command"));
  EXPECT_TRUE(lab::contains(end_after({GateRequest::find_process, 0, sockets(1)}, false), "killed"));
  EXPECT_EQ(served, 0);
}

TEST_F(HostileGate, IsKilledForARequestThatIsTooLongOrBringsADescriptor) {
  EXPECT_TRUE(
      lab::contains(end_after({GateRequest::alert, 0, alert_of(kMaxGateRequestBytes + 1)}), "signal 9"));
  RequestMessage request{GateRequest::system_roots};
  request.descriptors.emplace_back(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  EXPECT_TRUE(lab::contains(end_after(request), "signal 9"));
  EXPECT_EQ(served, 0);
}

TEST_F(HostileGate, IsKilledForAnAnswerThatDoesNotFitItsOrder) {
  const auto ask_status = [&](OrderMessage answer) {
    start();
    auto answering = answer_with(std::move(answer));
    auto status = gate->ask<GateStatus>({GateOrder::status});
    answering.get();
    return status;
  };
  EXPECT_EQ(ask_status({GateOrder::status, 0, sandbox::encode(GateStatus{7})})->connections, 7U);
  EXPECT_TRUE(lab::contains(ask_status({GateOrder::status, 0, "short"}).error().message, "malformed answer"));
  EXPECT_FALSE(ask_status({GateOrder::stop, 0, sandbox::encode(GateStatus{7})}));
  EXPECT_TRUE(gate->has_ended());
}

TEST_F(HostileGate, IsKilledForAnAnswerThatIsTooLong) {
  start();
  auto answering = std::async(std::launch::async, [this] {
    orders.receive();
    const OrderMessage answer{GateOrder::connections, 0, std::string((64 << 20) + 1, 'x')};
    orders.send(answer, Clock::now() + Duration(2000));
  });
  EXPECT_FALSE(gate->order({GateOrder::connections}));
  EXPECT_TRUE(gate->has_ended());
  answering.wait();
}

TEST_F(HostileGate, IsKilledIfItDoesNotAnswer) {
  start(Duration(1));
  EXPECT_TRUE(lab::contains(gate->order({GateOrder::drain}).error().message, "stopped answering"));
  EXPECT_TRUE(gate->has_ended());
}

TEST_F(HostileGate, IsKilledIfItDoesNotExitWhenToldTo) {
  start();
  EXPECT_TRUE(lab::contains(gate->end(), "signal 9"));
}

TEST_F(HostileGate, IsNotKilledForALongMessageSinceItCutsIt) {
  start();
  SupervisorLink link(Fd(::fcntl(requests.fd(), F_DUPFD_CLOEXEC, 0)));
  link.tell(diagnostics::Level::error, std::string(20'000, 'x'));
  EXPECT_EQ(served, 1);
}

}  // namespace
}  // namespace weir::app
