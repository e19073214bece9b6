#include "proxy/codec/url.hpp"
#include "proxy/front/front_ends.hpp"
#include "proxy/front/http_server.hpp"
#include "proxy/front/tunnel.hpp"

namespace weir::proxy {
namespace {

io::Task<Refusal> bad_connect(Caller& caller, std::string why, int status = 0) {
  return refuse_unread(caller, audit::Event::connect, policy::Reason::bad_request, std::move(why), status);
}

struct Answered {
  std::unique_ptr<Tunnel> tunnel;  // open, with the answer queued
  bool may_ask_again = false;
};

io::Task<Answered> answer_connect(Caller& caller, Channel& client, const Request& request) {
  caller.via = audit::Via::connect;
  const auto authority = Authority::parse(request.authority);
  auto host = authority && authority->port ? policy::Host::parse(authority->host)
                                           : Error{"CONNECT needs a host and a port, as in example.com:443"};
  std::optional<Refusal> refusal;
  std::unique_ptr<Tunnel> tunnel;
  if (host) {
    tunnel = std::make_unique<Tunnel>(caller, client, std::move(*host), *authority->port);
    auto& passage = tunnel->passage();
    if (const auto* account = caller.identity().account) {
      auto claim =
          caller.edition().broker.judge(account->client, passage.destination(), false, request.fields);
      if (!claim.misuse.empty()) passage.overrule(policy::Reason::credential_misuse, claim.misuse);
      passage.name_credential(std::move(claim.names));
    }
    refusal = co_await tunnel->open();
  } else {
    refusal = co_await bad_connect(caller, host.error().message);
  }
  Answered answered;
  if (refusal) {
    tunnel.reset();
    // A client sends its credentials on the same connection, unless it has sent tunnel bytes already.
    answered.may_ask_again = refusal->status == 407 && client.input().empty();
    co_await send_refusal(caller, client, *refusal, answered.may_ask_again);
  } else {
    client.output().append("HTTP/1.1 200 Connection established\r\n\r\n");
    answered.tunnel = std::move(tunnel);
  }
  co_return answered;
}

io::Task<std::unique_ptr<Tunnel>> serve_http(Caller& caller, Channel& client) {
  const Route route;
  for (;;) {
    caller.via = audit::Via::http;
    const auto connect = co_await serve_http1(caller, client, route);
    if (!connect) co_return nullptr;
    auto answered = co_await answer_connect(caller, client, *connect);
    if (!answered.may_ask_again || client.aborted()) co_return std::move(answered.tunnel);
  }
}

io::Task<Result<socks::Request>> read_socks_request(Caller& caller, Channel& client) {
  const auto greeting = co_await read_message(client, socks::parse_greeting);
  if (!greeting) co_return Error{"the SOCKS greeting was cut short"};
  const bool wants_password = caller.edition().policy->names_clients || !greeting->offers_no_authentication;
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
    caller.show_token(std::move(login->password));
    const bool turned_away = co_await turn_away_if_crowding(caller, client);
    if (turned_away) co_return Error();
    client.output().append(socks::kLoginAccepted);
    co_await client.flush();
  }

  auto request = co_await read_message(client, socks::parse_request);
  if (!request) co_return Error{"the SOCKS request was cut short"};
  if (request->problem == socks::Reply::succeeded) co_return std::move(*request);
  client.output().append(socks::reply(request->problem));
  co_return Error{"the SOCKS request is not a CONNECT to a host and a port"};
}

io::Task<std::unique_ptr<Tunnel>> serve_socks(Caller& caller, Channel& client, io::Deadline& deadline) {
  caller.via = audit::Via::socks;
  const auto request = co_await deadline.run(read_socks_request(caller, client));
  if (client.aborted()) co_return nullptr;
  if (!request || !*request) {
    std::string why = request ? request->error().message : "the SOCKS request did not come in time";
    co_await bad_connect(caller, std::move(why), request ? 400 : 408);
    co_return nullptr;
  }

  std::optional<Refusal> refusal;
  std::unique_ptr<Tunnel> tunnel;
  if (auto host = policy::Host::parse((*request)->host)) {
    tunnel = std::make_unique<Tunnel>(caller, client, std::move(*host), (*request)->port);
    refusal = co_await tunnel->open();
  } else {
    refusal = co_await bad_connect(caller, host.error().message);
  }
  client.output().append(socks::reply(refusal ? refusal->socks_reply() : socks::Reply::succeeded));
  if (refusal) tunnel.reset();
  co_return tunnel;
}

// Serves the connection until it ends or becomes a tunnel.
io::Task<std::unique_ptr<Tunnel>> negotiate(Caller& caller, Channel& client) {
  io::Deadline deadline(caller.worker.loop);
  deadline.set(caller.timeouts().head);
  const auto spoke = co_await deadline.run(client.await_input());
  if (!spoke) {
    const auto refusal = co_await refuse_unread(caller, audit::Event::request, policy::Reason::bad_request,
                                                "the head did not come in time", 408);
    co_await send_refusal(caller, client, refusal);
  }
  if (!spoke.value_or(false)) co_return nullptr;

  const char first = client.input().bytes()[0];
  if (first == socks::kVersion) co_return co_await serve_socks(caller, client, deadline);
  if (first >= ' ' || first == '\r' || first == '\n') co_return co_await serve_http(caller, client);

  // TLS or SOCKS4, most likely. Neither will ever send the blank line that ends a head.
  const auto refusal = co_await refuse_unread(
      caller, audit::Event::request, policy::Reason::bad_request,
      "this port speaks HTTP and SOCKS5; a proxy URL begins with http:// or socks5h://");
  co_await send_refusal(caller, client, refusal);
  co_return nullptr;
}

}  // namespace

io::Task<std::unique_ptr<Tunnel>> serve_proxy_port(Caller& caller, Channel& client, const Endpoint& peer,
                                                   bool tls) {
  const bool heard = co_await hear_preamble(caller, client, peer, tls);
  if (!heard) co_return nullptr;
  auto tunnel = co_await negotiate(caller, client);
  if (!tunnel) co_return nullptr;
  tunnel->passage().allow_silence(caller.timeouts().head);
  const auto told = co_await tunnel->passage().deadline().run(client.flush());
  if (!told.value_or(false)) tunnel.reset();
  co_return tunnel;
}

}  // namespace weir::proxy
