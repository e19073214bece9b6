#include "proxy/worker_thread.hpp"

#include <fcntl.h>
#include <netinet/in.h>

#include <csignal>

#include "base/io/deadline.hpp"
#include "base/io/listener.hpp"
#include "proxy/door/passage.hpp"
#include "proxy/front/front_ends.hpp"
#include "proxy/limits.hpp"

namespace weir::proxy {
namespace {

// SO_ORIGINAL_DST and IP6T_SO_ORIGINAL_DST, whose kernel headers clash with the C library's.
constexpr int kOriginalDestination = 80;
constexpr int kAcceptsInOneTurn = 16;

Fd copy_of(const Fd& fd) {
  Fd copy(::fcntl(fd.get(), F_DUPFD_CLOEXEC, 0));
  if (!copy) throw Failure(errno_error("cannot share a listening socket").message);
  ::fcntl(copy.get(), F_SETFL, ::fcntl(copy.get(), F_GETFL) | O_NONBLOCK);
  return copy;
}

// Where the client was going before nftables turned it aside; else where it arrived.
Endpoint destination_of(int socket, const Endpoint& source, bool redirected) {
  SocketAddress address;
  const int level = source.address.is_v4() ? int{IPPROTO_IP} : int{IPPROTO_IPV6};
  const bool known =
      redirected && ::getsockopt(socket, level, kOriginalDestination, address.get(), &address.size) == 0;
  return (known ? Endpoint::from_socket_address(address.get()) : io::local_endpoint(socket))
      .value_or(Endpoint());
}

}  // namespace

WorkerThread::WorkerThread(Shared& shared, const Listeners& listeners)
    : worker_(shared),
      dns_(worker_.loop, worker_.resolver, worker_.journal, shared.dns_memory,
           [this](const auto& source, const auto& local, auto transport) {
             return identify(source, local, transport);
           }) {
  for (const auto& socket : listeners.dns_udp) dns_.serve_udp(copy_of(socket));
  for (const auto& socket : listeners.dns_tcp) dns_.serve_tcp(copy_of(socket));
  for (const auto& socket : listeners.proxy) tasks_.add(accept_from(copy_of(socket), Way::proxy));
  for (const auto& socket : listeners.capture) tasks_.add(accept_from(copy_of(socket), Way::capture));
  for (const auto& socket : listeners.host_ports) tasks_.add(accept_from(copy_of(socket), Way::host_port));

  // Signals are the main thread's. Blocking SIGPIPE, which splice raises, also spares us ignoring it,
  // which a child would inherit.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, &before);
  thread_ = std::thread([this] { worker_.loop.run(); });
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

WorkerThread::~WorkerThread() {
  worker_.loop.stop();
  thread_.join();
}

std::optional<dns::Asker> WorkerThread::identify(const Endpoint& source, const Endpoint& local,
                                                 dns::Transport transport) {
  auto& shared = worker_.shared;
  auto* account = shared.account.get();
  if (account == nullptr) return std::nullopt;
  auto process = shared.process_behind(source, local, transport == dns::Transport::udp);
  return dns::Asker{.client = &account->client,
                    .address_check = &account->address_check,
                    .budget = &account->budget,
                    .identity = shared.identity_of(source),
                    .pid = process.pid,
                    .program = std::move(process.program),
                    .granted = [&shared, account](const auto& name) {
                      return shared.redirects.grants_name(account->client, name);
                    }};
}

io::Task<> WorkerThread::accept_from(Fd listener, Way way) {
  io::Socket listening(worker_.loop, std::move(listener));
  for (;;) {
    // Also keeps the first connection from starting before the thread has.
    co_await worker_.loop.end_of_turn();
    for (int count = 0; count < kAcceptsInOneTurn; ++count) {
      auto accepted = co_await io::accept(listening);
      tasks_.add(serve(std::move(accepted.socket), accepted.source, way));
    }
  }
}

io::Task<> WorkerThread::serve(io::Socket socket, Endpoint source, Way way) {
  auto& shared = worker_.shared;
  Channel client(std::move(socket), worker_.spares);
  Caller caller{worker_, shared.account.get(), source};
  Endpoint destination;
  if (way != Way::proxy || shared.options.find_process) {
    destination = destination_of(client.socket().fd(), source, way == Way::capture);
    caller.process = shared.process_behind(source, destination, false);
  }

  if (tasks_.size() > limits::kConnections) {
    co_await refuse_unread(caller, audit::Event::connect, policy::Reason::overloaded,
                           "too many connections are open");
    co_return client.abort();
  }
  auto front_end = way == Way::proxy     ? serve_proxy_port(caller, client)
                   : way == Way::capture ? serve_captured(caller, client, destination)
                                         : serve_host_port(caller, client, destination);
  co_await front_end;
  front_end = {};
  co_await close_gently(client);
}

}  // namespace weir::proxy
