#pragma once

#include <thread>

#include "base/io/task_set.hpp"
#include "dns/server.hpp"
#include "proxy/door/context.hpp"

namespace weir::proxy {

// One of the gate's threads, with its loop. A connection stays on the thread that accepted it.
class WorkerThread {
 public:
  // Listens on its own copies of the descriptors.
  WorkerThread(Shared& shared, const Listeners& listeners);
  // Ends the thread, then every connection, each with its last record.
  ~WorkerThread();

 private:
  enum class Way { proxy, capture, host_port };

  std::optional<dns::Asker> identify(const Endpoint& source, const Endpoint& local, dns::Transport transport);
  io::Task<> accept_from(Fd listener, Way way);
  io::Task<> serve(io::Socket socket, Endpoint source, Way way);

  Worker worker_;
  dns::Server dns_;
  io::TaskSet tasks_;
  std::thread thread_;
};

}  // namespace weir::proxy
