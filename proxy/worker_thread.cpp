#include "proxy/worker_thread.hpp"

#include <fcntl.h>
#include <netinet/in.h>

#include <future>

#include "base/io/deadline.hpp"
#include "base/io/listener.hpp"
#include "base/thread.hpp"
#include "proxy/admission/early_refusal.hpp"
#include "proxy/front/front_ends.hpp"
#include "proxy/front/key_fetch.hpp"

namespace weir::proxy {
namespace {

// SO_ORIGINAL_DST and IP6T_SO_ORIGINAL_DST, whose kernel headers clash with the C library's.
constexpr int kOriginalDestination = 80;
constexpr int kAcceptsInOneTurn = 16;
constexpr Duration kDrainInterval{25};

template <class Member, class Visit>
void for_each_in(io::Link& list, Visit visit) {
  for (auto* link = list.next(); link != &list; link = link->next()) visit(static_cast<Member&>(*link));
}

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

WorkerThread::WorkerThread(GateContext& gate, std::shared_ptr<ConfigSnapshot> config,
                           std::shared_ptr<const Containment> containment, const Listeners& listeners)
    : worker_(gate, std::move(config), std::move(containment)),
      dns_(worker_.loop, worker_.resolver, worker_.journal, gate.dns_memory,
           [this](const auto& source, const auto& local, auto transport) {
             return asker_at(source, local, transport);
           }),
      drain_timer_(worker_.loop, [this] { close_idle_connections(); }) {
  for (const auto& socket : listeners.dns_udp) dns_.serve_udp(copy_of(socket));
  for (const auto& socket : listeners.dns_tcp) dns_.serve_tcp(copy_of(socket));
  for (const auto& socket : listeners.proxy) acceptors_.add(listen_on(copy_of(socket), Port::proxy));
  for (const auto& socket : listeners.proxy_tls) acceptors_.add(listen_on(copy_of(socket), Port::proxy_tls));
  for (const auto& socket : listeners.capture) acceptors_.add(listen_on(copy_of(socket), Port::capture));
  for (const auto& socket : listeners.host_ports) acceptors_.add(listen_on(copy_of(socket), Port::host));
  key_timer_.set(Duration::zero());

  thread_ = start_thread([this] { worker_.loop.run(); });
}

WorkerThread::~WorkerThread() {
  worker_.loop.stop();
  thread_.join();
}

void WorkerThread::call(const std::function<void()>& work) {
  const auto done = std::make_shared<std::promise<void>>();
  worker_.loop.post([&work, done] {
    work();
    done->set_value();
  });
  done->get_future().wait();
}

void WorkerThread::adopt(const std::shared_ptr<ConfigSnapshot>& config,
                         const std::shared_ptr<const Containment>& containment) {
  call([&] {
    worker_.config = config;
    worker_.pool.drop_clients_before(config->clients.front().serial);
    worker_.containment = containment;
    for_each_in<Downstream>(worker_.downstreams, [](Downstream& downstream) { downstream.review(); });
    worker_.waiting.wake();
    refresh_keys();
    worker_.journal.flush();
  });
}

void WorkerThread::resolve(const Resolution& resolution) {
  call([&] { worker_.waiting.resolve(resolution); });
}

void WorkerThread::list_flows(std::vector<OpenFlow>& all) {
  call([&] {
    for_each_in<Downstream>(worker_.downstreams, [&](Downstream& downstream) {
      for_each_in<Downstream::Member>(downstream.flows,
                                      [&](const auto& flow) { all.push_back(flow.describe()); });
    });
  });
}

void WorkerThread::drain() {
  call([this] {
    worker_.draining = true;
    worker_.drain_begun.notify();
    acceptors_.clear();
    close_idle_connections();
  });
}

// One that is idle twice running has sent its last answer, and is not just about to be asked.
void WorkerThread::close_idle_connections() {
  for_each_in<Downstream>(worker_.downstreams, [](Downstream& downstream) {
    if (downstream.speaks_http2) return;  // which has a way to say goodbye
    if (std::exchange(downstream.was_idle, downstream.is_idle()) && downstream.was_idle) downstream.hang_up();
  });
  drain_timer_.set(kDrainInterval);
}

void WorkerThread::refresh_keys() {
  refresh_issuer_keys(worker_);
  if (!worker_.config->issuers.empty()) key_timer_.set(IssuerKeys::kFetchPause);
}

std::optional<dns::Asker> WorkerThread::asker_at(const Endpoint& source, const std::optional<Endpoint>& local,
                                                 dns::Transport transport) {
  auto& gate = worker_.gate;
  auto identity = identify(worker_, source.address);
  auto* state = identity.state;
  if (state == nullptr) return std::nullopt;
  auto process = local ? gate.process_behind(source, *local, transport == dns::Transport::udp) : Process();
  dns::Asker asker{.owner = std::move(identity.config),
                   .client = &state->client,
                   .address_check = &state->address_check,
                   .budget = &state->budget,
                   .identity = gate.identity_of(source),
                   .pid = process.pid,
                   .program = std::move(process.program)};
  asker.granted = [&gate, state](const auto& name) {
    return gate.redirects.grants_name(state->client, name, gate.time.now());
  };
  if (gate.canaries)
    asker.shows_canary = [&gate](std::string_view name) { return gate.canaries->is_in_name(name); };
  asker.refusal = identity.barred;
  return asker;
}

// The connections of one turn share one question to the supervisor.
io::Task<Process> WorkerThread::process_behind(Endpoint source, Endpoint destination) {
  if (!next_search_ || next_search_->sockets.size() == kMaxSocketQueries)
    next_search_ = std::make_shared<ProcessSearch>();
  const auto search = next_search_;
  const auto place = search->sockets.size();
  search->sockets.push_back({source, destination});
  co_await worker_.loop.end_of_turn();
  if (search == next_search_) next_search_.reset();
  if (search->found.empty()) search->found = worker_.gate.options.find_process(search->sockets);
  co_return std::move(search->found.at(place));
}

io::Task<> WorkerThread::listen_on(Fd listener, Port port) {
  io::Socket listening(worker_.loop, std::move(listener));
  std::function<io::Task<>()> accept = [&] { return accept_from(listening, port); };
  co_await io::keep_running(worker_.loop, std::move(accept));
}

io::Task<> WorkerThread::accept_from(io::Socket& listening, Port port) {
  for (;;) {
    // Also keeps the first connection from starting before the thread has.
    co_await worker_.loop.end_of_turn();
    for (int count = 0; count < kAcceptsInOneTurn; ++count) {
      auto accepted = co_await io::accept(listening);
      connections_.add(serve(std::move(accepted.socket), accepted.source, port));
    }
  }
}

io::Task<std::unique_ptr<Tunnel>> WorkerThread::receive(Downstream& downstream, Connection& client,
                                                        Port port) {
  auto& gate = worker_.gate;
  const auto source = downstream.source();
  const bool is_proxy = port == Port::proxy || port == Port::proxy_tls;
  Endpoint destination;
  if (!is_proxy || gate.options.find_process)
    destination = destination_of(client.socket().fd(), source, port == Port::capture);
  if (gate.options.find_process) downstream.process = co_await process_behind(source, destination);

  const bool turned_away = co_await turn_away_if_crowding(downstream, client);
  if (turned_away) co_return nullptr;
  auto front_end = is_proxy ? serve_proxy_port(downstream, client, source, port == Port::proxy_tls)
                   : port == Port::capture ? serve_captured(downstream, client, destination)
                                           : serve_host_port(downstream, client, destination);
  co_return co_await front_end;
}

io::Task<> WorkerThread::converse(Downstream& downstream, Connection& client, Port port) {
  auto tunnel = co_await receive(downstream, client, port);
  io::Task<> rest;
  if (tunnel) rest = co_await tunnel->sniff_protocol();
  if (rest) co_await rest;
  rest = {};
  tunnel.reset();
  co_await close_gently(client);
}

io::Task<> WorkerThread::serve(io::Socket socket, Endpoint source, Port port) {
  Connection client(std::move(socket), worker_.buffers);
  Downstream downstream(worker_, source);
  downstream.connection = &client;
  try {
    co_await downstream.lifetime().run(converse(downstream, client, port));
  } catch (...) {
    downstream.on_failure(std::current_exception());
  }
  if (downstream.has_failed()) client.abort();
}

}  // namespace weir::proxy
