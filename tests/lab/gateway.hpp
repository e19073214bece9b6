#pragma once

#include <iosfwd>
#include <optional>
#include <string>

#include "tests/lab/http.hpp"
#include "tests/lab/weir.hpp"

namespace weir::lab {

// The ways into the gate, named as in the record's `via`.
enum class Door { http, connect, socks, capture };
std::string to_string(Door door);
std::ostream& operator<<(std::ostream& stream, Door door);

// Where a client wants to go.
struct Place {
  std::string host;     // as in a URL
  std::string address;  // where the name leads, which is where a captured client connects
  int port = 80;

  Place on(int other_port) const { return {host, address, other_port}; }
  Place named(std::string other_host) const { return {std::move(other_host), address, port}; }
  // With the address in place of the name.
  Place bare() const;
  std::string authority() const;  // HOST:PORT
  std::string endpoint() const { return bare().authority(); }
};

// How an attempt ended: with an HTTP response, a SOCKS5 error, or neither.
struct Answer : Message {
  int socks_error = 0;
};

// A running gate and a client's side of one door, so that one test serves for all doors. For
// capture the gate is that of a `weir run`, and the client's sockets are made in its box's network.
class Gateway {
 public:
  Gateway(Door door, std::string_view policy_text, const Words& flags = {}, const Launch& launch = {});
  ~Gateway();

  // A connection to this ADDR:PORT as the client sees it, or to the proxy's port.
  Connection connect(std::string_view address);
  Connection connect_to_proxy() { return connect(serve_->address()); }

  // A connection on which to talk to `place`. Throws if the door stays shut.
  Connection open(const Place& place);
  // The bytes of a request for `place` on such a connection; `line` is "METHOD /PATH".
  std::string request(std::string_view line, const Place& place, std::string_view headers = {},
                      std::string_view body = {}) const;
  // All of one GET, on a connection of its own.
  Answer fetch(const Place& place, std::string_view path = "/");

  Records& log() { return serve_ ? serve_->log() : box_->log(); }
  Process& process() { return serve_ ? serve_->process() : *run_; }
  Serve& serve() { return serve_.value(); }

 private:
  Fd socket_to(std::string_view address, int type);
  Connection knock(const Place& place, Answer& answer);

  Door door_;
  std::optional<Serve> serve_;
  std::optional<Box> box_;
  std::optional<Process> run_;
};

// A SOCKS5 request, which follows the greeting.
std::string socks_request(const Place& place, int command = 1);
// Reads the reply to one, and returns its code.
int read_socks_reply(Connection& connection);

}  // namespace weir::lab
