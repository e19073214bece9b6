#include "launcher/publisher.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "base/io/listener.hpp"
#include "base/io/task_set.hpp"
#include "base/thread.hpp"
#include "netns-setup/sealed_network.hpp"

namespace weir::launcher {
namespace {

constexpr std::size_t kBufferBytes = 32768;

// Until the source ends, which the sink is then told. A failure ends the other direction too.
io::Task<> copy(io::Socket& source, io::Socket& sink) {
  std::string buffer(kBufferBytes, '\0');
  std::string_view unsent;
  for (;;) {
    const bool sending = !unsent.empty();
    const auto transfer = sending ? sink.send(unsent) : source.receive(buffer);
    if (transfer.would_block() && sending) {
      co_await sink.writable();
    } else if (transfer.would_block()) {
      co_await source.readable();
    } else if (transfer.moved()) {
      unsent = sending ? unsent.substr(transfer.size) : std::string_view(buffer).substr(0, transfer.size);
      if (unsent.empty()) co_await source.loop().end_of_turn();
    } else {
      ::shutdown(sink.fd(), transfer.failed() ? SHUT_RDWR : SHUT_WR);
      co_return;
    }
  }
}

// Ends the direction that still runs, so that the one that threw is awaited and its exception reported.
struct HangUpOnFailure final : io::FailureHandler {
  explicit HangUpOnFailure(int socket) : fd(socket) {}
  void on_failure(const std::exception_ptr&) override { ::shutdown(fd, SHUT_RDWR); }

  int fd;
};

io::Task<bool> connect(io::Socket& socket, Endpoint server) {
  const auto address = server.to_socket_address();
  while (::connect(socket.fd(), address.get(), address.size) != 0) {
    if (errno != EINPROGRESS && errno != EALREADY) co_return errno == EISCONN;
    co_await socket.writable();
  }
  co_return true;
}

}  // namespace

struct Publisher::State {
  State(const BoxChannel& channel, const std::atomic<bool>& quarantined)
      : sockets(channel), is_quarantined(quarantined), thread(start_thread([this] { loop.run(); })) {}
  ~State() {
    loop.post([this] { loop.stop(); });
    thread.join();
  }

  // Only a process in the box's network can make a socket of it.
  io::Socket socket_in_box(int family) {
    sockets.send({BoxMessage::Kind::socket, family});
    auto answer = sockets.receive();
    if (!answer || answer->descriptors.empty()) return {};
    return {loop, std::move(answer->descriptors.front())};
  }

  io::Task<> pass(io::Socket client, std::uint16_t port) {
    // A server that binds "localhost" may have either address.
    for (int attempt = 0; attempt < 2; ++attempt) {
      const bool v4 = attempt == 0;
      const Endpoint where{IpAddress::parse(v4 ? "127.0.0.1" : "::1").value(), port};
      auto server = socket_in_box(v4 ? AF_INET : AF_INET6);
      if (!server) continue;
      const bool connected = co_await connect(server, where);
      if (!connected) continue;
      HangUpOnFailure hang_up(client.fd());
      auto answers = copy(server, client);
      answers.start(&hang_up);
      co_await copy(client, server);
      co_await answers;
      co_return;
    }
  }

  io::Task<> listen(io::Socket listener, std::uint16_t port) {
    std::function<io::Task<>()> accept = [&] { return accept_from(listener, port); };
    co_await io::keep_running(loop, std::move(accept));
  }

  io::Task<> accept_from(io::Socket& listener, std::uint16_t port) {
    for (;;) {
      auto accepted = co_await io::accept(listener);
      if (!is_quarantined && connections.size() < kMaxConnections)
        connections.add(pass(std::move(accepted.socket), port));
    }
  }

  const BoxChannel& sockets;
  const std::atomic<bool>& is_quarantined;
  io::Loop loop;
  io::TaskSet listeners, connections;
  std::thread thread;
};

Result<> check_publishable(std::uint16_t in_box, const std::vector<std::uint16_t>& host_ports) {
  if (in_box == netns::kDnsPort || in_box == netns::kProxyPort || in_box == netns::kCapturePort)
    return Error{fmt::format("--publish: in the box, port {} is the gate's; use another", in_box)};
  if (std::ranges::count(host_ports, in_box) == 0) return {};
  return Error{
      fmt::format("port {} of the box is named by both --publish and --host-port; choose one", in_box)};
}

Publisher::Publisher(const BoxChannel& sockets) : sockets_(sockets) {}

Publisher::~Publisher() {
  close();
}

Result<> Publisher::add(PublishedPort port) {
  const std::lock_guard lock(mutex_);
  if (is_closed_) return Error{"the run has ended"};
  if (std::ranges::count(ports_, port) > 0) return {};
  if (ports_.size() == kMaxPorts) return Error{fmt::format("a run can publish at most {} ports", kMaxPorts)};
  auto listener = io::listen_tcp({IpAddress::parse("127.0.0.1").value(), port.on_host});
  if (!listener) {
    return Error{"--publish: " + listener.error().message + "; choose another with --publish HOSTPORT:PORT",
                 listener.error().code};
  }
  if (!state_) state_ = std::make_unique<State>(sockets_, is_quarantined_);
  ports_.push_back(port);
  state_->loop.post([&state = *state_, socket = std::make_shared<Fd>(std::move(*listener)), port] {
    state.listeners.add(state.listen(io::Socket(state.loop, std::move(*socket)), port.in_box));
  });
  return {};
}

void Publisher::set_quarantined(bool is_quarantined) {
  const std::lock_guard lock(mutex_);
  is_quarantined_ = is_quarantined;
  if (is_quarantined && state_) state_->loop.post([&state = *state_] { state.connections.clear(); });
}

void Publisher::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  state_.reset();
}

}  // namespace weir::launcher
