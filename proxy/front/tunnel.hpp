#pragma once

#include "proxy/admission/flow.hpp"
#include "proxy/codec/first_bytes.hpp"

namespace weir::proxy {

// Reads until the client's first bytes can be told apart, and leaves them in its input. `on_first`
// is called when the first of them have come. Undecided means that the client sent nothing at all.
io::Task<FirstBytes> read_first_bytes(Connection& client, bool only_web, std::function<void()> on_first);

// A connection to one host and port, however the client asked for it.
class Tunnel {
 public:
  Tunnel(Downstream& downstream, Connection& client, policy::Host host, std::uint16_t port)
      : client_(client), flow_(downstream, {std::move(host), port}) {}

  Flow& flow() { return flow_; }

  // Judges, records and, unless the gate is to be the server itself, connects. Give it the CONNECT
  // request or the first bytes, if the client has sent either.
  io::Task<std::optional<Refusal>> open(HttpRequest* connect = nullptr, const FirstBytes* first = nullptr);
  // Judges the client's first bytes, and gives the task that carries the connection to its end, if
  // there is more to do. It is a task apart so that an idle tunnel keeps nothing of this one.
  io::Task<io::Task<>> sniff_protocol();
  // Carries it with no look at its bytes.
  io::Task<> relay_opaque();

  // Lets the origin speak. The client's bytes still wait until they have been judged.
  void start_download();
  // For a tunnel that was opened on a guess, which the client's first bytes have not borne out. It may be
  // destroyed if this is true. Otherwise the origin has been heard from, and the guess stands.
  bool give_way(bool to_requests);

 private:
  bool is_origin_untouched() const;
  void drop_download();
  // Leaves the connection to the first request, if it can still serve one.
  void pool_origin();
  io::Task<> relay(Connection& from, Connection& to, ByteMeter& meter);
  void end(bool in_time);
  io::Task<> serve_requests(bool tls);
  io::Task<> turn_away(bool speaks_tls);

  Connection& client_;
  Flow flow_;
  std::unique_ptr<Connection> origin_;
  Endpoint endpoint_;
  std::shared_ptr<TlsServer> tls_server_;  // if it is inspected
  io::Task<> download_;
};

// How a client that cannot be sent words learns of a refusal: a TLS alert, or else a reset.
void refuse_without_words(Connection& client, bool speaks_tls);

}  // namespace weir::proxy
