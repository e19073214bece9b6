#pragma once

#include <sys/socket.h>

#include <atomic>
#include <thread>

#include "base/result.hpp"
#include "tests/lab/gateway.hpp"
#include "tests/lab/origin.hpp"

namespace weir::lab {

// Unlike HttpOrigin it remembers nothing, so it can serve for an hour.
class ForgetfulOrigin {
 public:
  // It says `greeting` before it reads anything.
  ForgetfulOrigin(const Place& place, HttpOrigin::Handler handler, Identity identity = {},
                  std::string greeting = {})
      : handler_(std::move(handler)),
        identity_(std::move(identity)),
        greeting_(std::move(greeting)),
        listener_(bound_socket(place.endpoint(), SOCK_STREAM)),
        acceptor_([this] {
          while (!closing_) {
            Fd socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
            if (!socket) continue;
            ++open_;
            std::thread(&ForgetfulOrigin::serve, this, std::move(socket)).detach();
          }
        }) {}
  // Its clients must have stopped.
  ~ForgetfulOrigin() {
    closing_ = true;
    ::shutdown(listener_.get(), SHUT_RDWR);
    acceptor_.join();
    while (open_ > 0) std::this_thread::sleep_for(Duration(10));
  }

  long open_connections() const { return open_; }

 private:
  void serve(Fd socket) {
    try {
      Connection connection(std::move(socket));
      if (!identity_.key.empty()) connection.accept_tls(identity_);
      if (!greeting_.empty()) connection.send(greeting_);
      while (!connection.at_end()) connection.send(handler_(read_message(connection)));
    } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): an idle connection has timed out
    }
    --open_;
  }

  HttpOrigin::Handler handler_;
  Identity identity_;
  std::string greeting_;
  std::atomic<long> open_ = 0;
  std::atomic<bool> closing_ = false;
  Fd listener_;
  std::thread acceptor_;
};

}  // namespace weir::lab
