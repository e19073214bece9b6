#include "tests/e2e/shared/fixture.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/ip_address.hpp"
#include "base/text.hpp"
#include "tests/lab/system_call.hpp"

namespace weir::lab {

SharedGate::SharedGate() {
  for (const auto& place : {kSite, kOther}) dns_.add(place.host, place.address);
}

void SharedGate::start(std::string_view policy_text, const Words& flags, const Launch& launch) {
  gate_.emplace(policy_text, Words{"--control", folder_ / "control", "--state", folder_ / "state"} + flags,
                launch);
}

Outcome SharedGate::ctl(const Words& arguments) const {
  return run_weir(Words{"ctl", "--control", folder_ / "control"} + arguments);
}

void SharedGate::reload(std::string_view policy_text) {
  const auto path = gate().policy_path();
  write_text(path + ".new", policy_text);
  must(::rename((path + ".new").c_str(), path.c_str()), "replacing the policy");
  const auto outcome = ctl({"reload"});
  EXPECT_EQ(outcome.code, 0) << outcome;
}

Connection SharedGate::connect(std::string_view source) {
  return Connection(socket_from(source, gate().address(), SOCK_STREAM));
}

Message SharedGate::get(Connection connection, const Place& place, std::string_view headers,
                        std::string_view line) {
  std::string absolute(line);
  absolute.insert(line.find(' ') + 1, "http://" + place.host);
  connection.send(request(absolute, place.host, headers));
  return connection.at_end() ? Message() : read_message(connection);
}

Connection SharedGate::tunnel(Connection connection, const Place& place, std::string_view headers) {
  const auto authority = place.on(7000).authority();
  connection.send(request("CONNECT " + authority, authority, headers));
  const auto answer = read_head(connection);
  if (answer.status != 200 || !echoes(connection)) throw Failure("no tunnel: " + answer.head);
  return connection;
}

bool SharedGate::echoes(Connection& tunnel) {
  return tunnel.send("\1") && tunnel.read_some() == "\1";
}

std::string SharedGate::key(const std::string& name) {
  if (!exists(folder_ / (name + ".key")))
    output_of({weir_path(), "token", "keygen", name}, {.cwd = folder_.path()});
  return folder_ / name;
}

std::string SharedGate::tokens_section(std::string_view revoked) {
  return fmt::format("tokens: {{issuer: ci, audience: gate, keys: [{}.pub], revoked: [{}]}}\n", key("ci"),
                     revoked);
}

std::string SharedGate::token(const std::string& client, const Words& flags) {
  auto command = Words{weir_path(), "token", "issue", "--client", client} + flags;
  for (const auto& [name, value] :
       Fields{{"--key", key("ci") + ".key"}, {"--issuer", "ci"}, {"--audience", "gate"}, {"--ttl", "10m"}}) {
    if (std::ranges::count(flags, name) == 0) command = command + Words{name, value};
  }
  return std::string(trim(output_of(command)));
}

Fd socket_from(std::string_view source, std::string_view address, int type) {
  const auto local = Endpoint::parse(source, 0)->to_socket_address();
  const auto remote = Endpoint::parse(address)->to_socket_address();
  Fd socket(::socket(local.storage.ss_family, type | SOCK_CLOEXEC, 0));
  must(::bind(socket.get(), local.get(), local.size), "choosing a source address");
  must(::connect(socket.get(), remote.get(), remote.size), "connecting to the gate");
  return socket;
}

std::string bearer(const std::string& token) {
  return "Proxy-Authorization: Bearer " + token + "\r\n";
}

Json claims_of(const std::string& token) {
  std::string text(split(token, '.').at(1));
  text.resize((text.size() + 3) / 4 * 4, '=');
  return Json::parse(output_of({"basenc", "--decode", "--base64url"}, {.input = text}));
}

}  // namespace weir::lab
