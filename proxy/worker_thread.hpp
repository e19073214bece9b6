#pragma once

#include <thread>

#include "base/io/task_set.hpp"
#include "dns/server.hpp"
#include "proxy/admission/backlog_watch.hpp"
#include "proxy/front/tunnel.hpp"

namespace weir::proxy {

// One of the gate's threads, with its loop. A connection stays on the thread that accepted it.
class WorkerThread {
 public:
  // Listens on its own copies of the descriptors.
  WorkerThread(GateContext& gate, std::shared_ptr<ConfigSnapshot> config,
               std::shared_ptr<const Containment> containment, const Listeners& listeners);
  // Ends the thread, then every connection, each with its last record.
  ~WorkerThread();

  // Each is called from another thread, and returns when it is done.
  void adopt(const std::shared_ptr<ConfigSnapshot>& config,
             const std::shared_ptr<const Containment>& containment);
  void list_flows(std::vector<OpenFlow>& all);
  void resolve(const Resolution& resolution);
  void drain();

 private:
  enum class Port { proxy, proxy_tls, capture, host };
  struct ProcessSearch {
    std::vector<SocketQuery> sockets;
    std::vector<Process> found;
  };

  // Has the loop do it, and waits.
  void call(const std::function<void()>& work);
  void close_idle_connections();
  void refresh_keys();

  std::optional<dns::Asker> asker_at(const Endpoint& source, const std::optional<Endpoint>& local,
                                     dns::Transport transport);
  io::Task<Process> process_behind(Endpoint source, Endpoint destination);
  io::Task<> listen_on(Fd listener, Port port);
  io::Task<> accept_from(io::Socket& listening, Port port);
  io::Task<std::unique_ptr<Tunnel>> receive(Downstream& downstream, Connection& client, Port port);
  io::Task<> converse(Downstream& downstream, Connection& client, Port port);
  io::Task<> serve(io::Socket socket, Endpoint source, Port port);

  WorkerContext worker_;
  BacklogWatch backlog_watch_{worker_};
  dns::Server dns_;
  std::shared_ptr<ProcessSearch> next_search_;
  io::TaskSet acceptors_;
  io::TaskSet connections_;
  io::Timer drain_timer_;
  io::Timer key_timer_{worker_.loop, [this] { refresh_keys(); }};
  std::thread thread_;
};

}  // namespace weir::proxy
