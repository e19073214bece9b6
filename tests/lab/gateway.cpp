#include "tests/lab/gateway.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sched.h>

#include <array>

#include "base/ip_address.hpp"
#include "tests/lab/dns_messages.hpp"
#include "tests/lab/system_call.hpp"

namespace weir::lab {
namespace {

using namespace std::string_literals;

std::optional<IpAddress> address_in(std::string_view host) {
  return IpAddress::parse(host.starts_with('[') ? host.substr(1, host.size() - 2) : host);
}

// Moves the calling thread into the network of another process for as long as it lasts.
class Visit {
 public:
  explicit Visit(pid_t pid) { join(network_of(std::to_string(pid))); }
  ~Visit() { ::setns(home_.get(), CLONE_NEWNET); }

 private:
  static Fd network_of(const std::string& process) {
    const auto path = "/proc/" + process + "/ns/net";
    return Fd(must(::open(path.c_str(), O_RDONLY | O_CLOEXEC), "opening " + path));
  }
  static void join(const Fd& network) {
    must(::setns(network.get(), CLONE_NEWNET), "joining a box's network");
  }

  Fd home_ = network_of("thread-self");
};

}  // namespace

std::string to_string(Door door) {
  return std::array{"http", "connect", "socks", "capture"}.at(static_cast<std::size_t>(door));
}

std::ostream& operator<<(std::ostream& stream, Door door) {
  return stream << to_string(door);
}

Place Place::bare() const {
  return named(contains(address, ":") ? '[' + address + ']' : address);
}

std::string Place::authority() const {
  return fmt::format("{}:{}", host, port);
}

Gateway::Gateway(Door door, std::string_view policy_text, const Words& flags, const Launch& launch)
    : door_(door) {
  if (door != Door::capture) {
    serve_.emplace(policy_text, flags, launch);
    return;
  }
  box_.emplace(policy_text, flags);
  run_.emplace(box_->start({"cat"}, launch));
  run_->write("the box is up\n");
  run_->await_output("the box is up\n");
}

Gateway::~Gateway() {
  if (!run_) return;
  run_->close_input();
  EXPECT_TRUE(eventually([&] { return !run_->running(); })) << "weir run did not end with its command";
}

Fd Gateway::socket_to(std::string_view address, int type) {
  if (!run_) return connected_socket(address, type);
  for (const pid_t pid : descendants(run_->pid())) {
    if (read_text(fmt::format("/proc/{}/comm", pid)) != "cat\n") continue;
    const Visit visit(pid);
    return connected_socket(address, type);
  }
  throw Failure("the box's command is gone");
}

Connection Gateway::connect(std::string_view address) {
  return Connection(socket_to(address, SOCK_STREAM));
}

Connection Gateway::knock(const Place& place, Answer& answer) {
  if (door_ == Door::capture) {
    if (!address_in(place.host)) {
      Connection resolver(socket_to(kResolver, SOCK_DGRAM));
      resolver.send(
          dns_query(1, place.host, contains(place.address, ":") ? DnsServer::kAaaa : DnsServer::kA));
      resolver.read_some();
    }
    return connect(place.endpoint());
  }
  auto connection = connect_to_proxy();
  if (door_ == Door::connect) {
    connection.send(lab::request("CONNECT " + place.authority(), place.authority()));
    if (Answer reply{read_head(connection)}; reply.status != 200) {
      read_body(connection, reply);
      answer = reply;
    }
  } else if (door_ == Door::socks) {
    connection.send("\5\1\0"s);
    if (connection.read(2) != "\5\0"s) throw Failure("the gate does not take SOCKS5 without a password");
    connection.send(socks_request(place));
    answer.socks_error = read_socks_reply(connection);
  }
  return connection;
}

Connection Gateway::open(const Place& place) {
  Answer refusal;
  auto connection = knock(place, refusal);
  if (refusal.status != 0 || refusal.socks_error != 0)
    throw Failure(
        fmt::format("no way to {}: {}{}\n{}", place.authority(), refusal.head, refusal.body, log().text()));
  return connection;
}

std::string Gateway::request(std::string_view line, const Place& place, std::string_view headers,
                             std::string_view body) const {
  const auto host = place.port == 80 || place.port == 443 ? place.host : place.authority();
  std::string whole(line);
  if (door_ == Door::http)
    whole.insert(whole.find(' ') + 1, "http://" + (place.port == 80 ? host : place.authority()));
  return lab::request(whole, host, headers, body);
}

Answer Gateway::fetch(const Place& place, std::string_view path) {
  Answer answer;
  auto connection = knock(place, answer);
  if (answer.status != 0 || answer.socks_error != 0) return answer;
  connection.send(request(fmt::format("GET {}", path), place));
  return connection.at_end() ? answer : Answer{read_message(connection)};
}

std::string socks_request(const Place& place, int command) {
  const auto address = address_in(place.host);
  const auto target = address ? (address->is_v4() ? "\1" : "\4") + std::string(address->wire())
                              : "\3" + big_endian(place.host.size(), 1) + place.host;
  return "\5" + big_endian(command, 1) + '\0' + target + big_endian(place.port, 2);
}

int read_socks_reply(Connection& connection) {
  const auto start = connection.read(4);
  if (start[0] != 5) throw Failure("not a SOCKS5 reply");
  connection.read(start[3] == 4 ? 18 : 6);
  return start[1];
}

}  // namespace weir::lab
