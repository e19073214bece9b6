#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "tests/lab/http.hpp"

namespace weir::lab {

// A server on ADDR:PORT (port 0 takes a free one) that runs a script for each connection, on a
// thread of its own and behind TLS if it has an identity. A Failure in the script, such as the peer
// leaving early, only ends that connection.
class TcpOrigin {
 public:
  using Script = std::function<void(Connection&)>;
  TcpOrigin(std::string_view address, Script script, const Identity& identity = {});
  ~TcpOrigin();

  const std::string& address() const;
  // Counts those that the kernel has completed too, so 0 means that nobody came.
  int connections() const;
  // What the scripts have read, of all connections.
  std::string received() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// A script that sends back what it gets.
void echo(Connection& connection);

// Keep-alive HTTP/1.1. The handler returns the bytes of the response; by default 200 with kGreeting.
class HttpOrigin {
 public:
  static constexpr std::string_view kGreeting = "hello from the origin\n";
  using Handler = std::function<std::string(const Message&)>;
  explicit HttpOrigin(std::string_view address, Handler handler = {}, const Identity& identity = {});

  const std::string& address() const { return server_.address(); }
  int connections() const { return server_.connections(); }
  std::string received() const { return server_.received(); }
  std::vector<Message> requests() const;

 private:
  void serve(Connection& connection);

  Handler handler_;
  mutable std::mutex mutex_;
  std::vector<Message> requests_;
  TcpOrigin server_;
};

// While this socket is open, a SYN to ADDR:PORT gets no answer at all.
Fd black_hole(std::string_view address);

}  // namespace weir::lab
