#include "tests/lab/origin.hpp"

#include <fcntl.h>
#include <linux/filter.h>
#include <poll.h>
#include <sys/socket.h>

#include <set>
#include <thread>

#include "tests/lab/system_call.hpp"

namespace weir::lab {

struct TcpOrigin::State {
  Script script;
  Identity identity;
  Fd listener;
  std::string address;
  std::thread acceptor;

  std::mutex mutex;
  std::vector<std::thread> workers;
  std::multiset<int> open_sockets;
  std::string received;

  void accept_waiting() {
    const std::lock_guard lock(mutex);
    while (Fd socket{::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      open_sockets.insert(socket.get());
      workers.emplace_back(&State::serve, this, std::move(socket));
    }
  }

  void accept_until_shut() {
    for (pollfd event{listener.get(), POLLIN}; (event.revents & POLLHUP) == 0; ::poll(&event, 1, -1))
      accept_waiting();
  }

  void serve(Fd socket) {
    const int number = socket.get();
    Connection connection(std::move(socket));
    connection.observe([this](std::string_view bytes) {
      const std::lock_guard lock(mutex);
      received += bytes;
    });
    try {
      if (!identity.key.empty()) connection.accept_tls(identity);
      script(connection);
      if (connection.tls() != nullptr && connection.fd() >= 0) connection.shut_write();
    } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): the test judges by what was received
    }
    const std::lock_guard lock(mutex);
    open_sockets.erase(open_sockets.find(number));
  }
};

TcpOrigin::TcpOrigin(std::string_view address, Script script, const Identity& identity)
    : state_(new State{std::move(script), identity, bound_socket(address, SOCK_STREAM)}) {
  ::fcntl(state_->listener.get(), F_SETFL, O_NONBLOCK);
  state_->address = local_address(state_->listener);
  state_->acceptor = std::thread(&State::accept_until_shut, state_.get());
}

TcpOrigin::~TcpOrigin() {
  ::shutdown(state_->listener.get(), SHUT_RDWR);
  state_->acceptor.join();
  {
    const std::lock_guard lock(state_->mutex);
    for (const int socket : state_->open_sockets) ::shutdown(socket, SHUT_RDWR);
  }
  for (auto& worker : state_->workers) worker.join();
}

const std::string& TcpOrigin::address() const {
  return state_->address;
}

int TcpOrigin::connections() const {
  state_->accept_waiting();
  const std::lock_guard lock(state_->mutex);
  return static_cast<int>(state_->workers.size());
}

std::string TcpOrigin::received() const {
  const std::lock_guard lock(state_->mutex);
  return state_->received;
}

void echo(Connection& connection) {
  while (!connection.at_end()) connection.send(connection.read_some());
}

HttpOrigin::HttpOrigin(std::string_view address, Handler handler, const Identity& identity)
    : handler_(std::move(handler)), server_(address, std::bind_front(&HttpOrigin::serve, this), identity) {}

void HttpOrigin::serve(Connection& connection) {
  while (!connection.at_end()) {
    auto message = read_head(connection);
    if (message.header("Expect") == "100-continue") connection.send("HTTP/1.1 100 Continue\r\n\r\n");
    read_body(connection, message);
    {
      const std::lock_guard lock(mutex_);
      requests_.push_back(message);
    }
    auto reply = handler_ ? handler_(message) : response(200, kGreeting);
    if (message.method == "HEAD") reply.resize(reply.find("\r\n\r\n") + 4);
    connection.send(reply);
    if (message.header("Connection") == "close") return;
  }
}

std::vector<Message> HttpOrigin::requests() const {
  const std::lock_guard lock(mutex_);
  return requests_;
}

Fd black_hole(std::string_view address) {
  auto socket = bound_socket(address, SOCK_STREAM);
  sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
  const sock_fprog program{1, &drop};
  must(::setsockopt(socket.get(), SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program),
       "dropping packets");
  return socket;
}

}  // namespace weir::lab
