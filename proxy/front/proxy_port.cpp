#include "proxy/admission/early_refusal.hpp"
#include "proxy/front/front_ends.hpp"
#include "proxy/front/http_server.hpp"
#include "proxy/front/key_fetch.hpp"
#include "proxy/front/tunnel.hpp"

namespace weir::proxy {
namespace {

io::Task<Refusal> bad_connect(Downstream& downstream, std::string why, int status = 0) {
  return refuse_unread(downstream, audit::Event::connect, policy::Reason::bad_request, std::move(why),
                       status);
}

struct Answered {
  std::unique_ptr<Tunnel> tunnel;  // open, with the answer queued
  bool may_ask_again = false;
};

io::Task<Answered> answer_connect(Downstream& downstream, Connection& client, HttpRequest& request) {
  downstream.via = audit::Via::connect;
  const auto authority = policy::HostPort::parse(request.authority);
  auto host = authority && authority->port ? policy::Host::parse(authority->host)
                                           : Error{"CONNECT needs a host and a port, as in example.com:443"};
  std::optional<Refusal> refusal;
  std::unique_ptr<Tunnel> tunnel;
  if (host) {
    tunnel = std::make_unique<Tunnel>(downstream, client, std::move(*host), *authority->port);
    refusal = co_await tunnel->open(&request);
  } else {
    refusal = co_await bad_connect(downstream, host.error().message);
  }
  Answered answered;
  if (refusal) {
    tunnel.reset();
    // A client sends its credentials on the same connection, unless it has sent tunnel bytes already.
    answered.may_ask_again = refusal->status == 407 && client.input().empty();
    co_await send_refusal(downstream, client, *refusal, answered.may_ask_again);
  } else {
    client.output().append("HTTP/1.1 200 Connection established\r\n\r\n");
    answered.tunnel = std::move(tunnel);
  }
  co_return answered;
}

io::Task<std::unique_ptr<Tunnel>> serve_http(Downstream& downstream, Connection& client) {
  const ConnectionTarget target;
  for (;;) {
    downstream.via = audit::Via::http;
    auto connect = co_await serve_http1(downstream, client, target);
    if (!connect) co_return nullptr;
    auto answered = co_await answer_connect(downstream, client, *connect);
    if (!answered.may_ask_again || client.aborted()) co_return std::move(answered.tunnel);
  }
}

io::Task<Result<socks::ConnectRequest>> read_socks_request(Downstream& downstream, Connection& client) {
  const auto greeting = co_await read_message(client, socks::parse_greeting);
  if (!greeting) co_return Error{"the SOCKS greeting was cut short"};
  const bool wants_password =
      downstream.config().policy->names_clients || !greeting->offers_no_authentication;
  const auto method = greeting->offers_password && wants_password ? socks::Method::password
                      : greeting->offers_no_authentication        ? socks::Method::none
                                                                  : socks::Method::unacceptable;
  client.output().append(socks::greeting_reply(method));
  if (method == socks::Method::unacceptable)
    co_return Error{"the SOCKS client offers no method that weir has"};
  co_await client.flush();

  if (method == socks::Method::password) {
    auto login = co_await read_message(client, socks::parse_login);
    if (!login) co_return Error{"the SOCKS login was cut short"};
    // A bad token is refused with the request, so that the record says what it was for.
    downstream.show_token(std::move(login->password));
    const bool turned_away = co_await turn_away_if_crowding(downstream, client);
    if (turned_away) co_return Error();
    if (downstream.identity().lacks_key) co_await await_issuer_keys(downstream);
    client.output().append(socks::kLoginAccepted);
    co_await client.flush();
  }

  auto request = co_await read_message(client, socks::parse_request);
  if (!request) co_return Error{"the SOCKS request was cut short"};
  if (request->problem == socks::ReplyCode::succeeded) co_return std::move(*request);
  client.output().append(socks::reply(request->problem));
  co_return Error{"the SOCKS request is not a CONNECT to a host and a port"};
}

io::Task<std::unique_ptr<Tunnel>> serve_socks(Downstream& downstream, Connection& client,
                                              io::Deadline& deadline) {
  downstream.via = audit::Via::socks;
  const auto request = co_await deadline.run(read_socks_request(downstream, client));
  if (client.aborted()) co_return nullptr;
  if (!request || !*request) {
    std::string why = request ? request->error().message : "the SOCKS request did not come in time";
    co_await bad_connect(downstream, std::move(why), request ? 400 : 408);
    co_return nullptr;
  }

  std::optional<Refusal> refusal;
  std::unique_ptr<Tunnel> tunnel;
  if (auto host = policy::Host::parse((*request)->host)) {
    tunnel = std::make_unique<Tunnel>(downstream, client, std::move(*host), (*request)->port);
    refusal = co_await tunnel->open();
  } else {
    refusal = co_await bad_connect(downstream, host.error().message);
  }
  client.output().append(socks::reply(refusal ? refusal->socks_reply() : socks::ReplyCode::succeeded));
  if (refusal) tunnel.reset();
  co_return tunnel;
}

// Serves the connection until it ends or becomes a tunnel.
io::Task<std::unique_ptr<Tunnel>> negotiate(Downstream& downstream, Connection& client) {
  io::Deadline deadline(downstream.worker.loop);
  deadline.set(downstream.timeouts().head);
  const auto spoke = co_await deadline.run(client.await_input());
  if (!spoke) {
    const auto refusal = co_await refuse_unread(
        downstream, audit::Event::request, policy::Reason::bad_request, "the head did not come in time", 408);
    co_await send_refusal(downstream, client, refusal);
  }
  if (!spoke.value_or(false)) co_return nullptr;

  const char first = client.input().bytes()[0];
  if (first == socks::kVersion) co_return co_await serve_socks(downstream, client, deadline);
  if (first >= ' ' || first == '\r' || first == '\n') co_return co_await serve_http(downstream, client);

  // TLS or SOCKS4, most likely. Neither will ever send the blank line that ends a head.
  const auto refusal = co_await refuse_unread(
      downstream, audit::Event::request, policy::Reason::bad_request,
      "this port speaks HTTP and SOCKS5; a proxy URL begins with http:// or socks5h://");
  co_await send_refusal(downstream, client, refusal);
  co_return nullptr;
}

}  // namespace

io::Task<std::unique_ptr<Tunnel>> serve_proxy_port(Downstream& downstream, Connection& client,
                                                   const Endpoint& peer, bool tls) {
  const bool heard = co_await accept_preamble(downstream, client, peer, tls);
  if (!heard) co_return nullptr;
  auto tunnel = co_await negotiate(downstream, client);
  if (!tunnel) co_return nullptr;
  tunnel->flow().meter().allow_silence(downstream.timeouts().head);
  const auto told = co_await tunnel->flow().meter().deadline().run(client.flush());
  if (!told.value_or(false)) tunnel.reset();
  co_return tunnel;
}

}  // namespace weir::proxy
