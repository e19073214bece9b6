// What a worker does with many clients at once, and when its own code throws. Looking for the client's
// process stands in for the bug.
#include "proxy/worker_thread.hpp"

#include <sys/socket.h>

#include <array>
#include <stdexcept>

#include "tests/lab/connection.hpp"
#include "tests/lab/dns_messages.hpp"
#include "tests/lab/lab.hpp"
#include "tests/proxy/harness.hpp"

namespace weir::proxy {
namespace {

class AWorkerThatThrows : public Harness {
 protected:
  // Gives the address of the one listener.
  std::string listen(std::vector<Fd> Listeners::* kind, int type) {
    options.find_process = [this](const auto& sockets) {
      if (calls++ == 0) throw std::runtime_error("a bug");
      return std::vector<Process>(sockets.size());
    };
    load("allow: [new.test]");
    Listeners listeners;
    (listeners.*kind).push_back(lab::bound_socket("127.0.0.1:0", type));
    thread.emplace(*gate, worker->config, worker->containment, listeners);
    return lab::local_address((listeners.*kind).front());
  }

  std::atomic<int> calls = 0;
  std::optional<WorkerThread> thread;
};

TEST_F(AWorkerThatThrows, ResetsThatConnectionOnRecordAndServesTheNext) {
  const auto address = listen(&Listeners::proxy, SOCK_STREAM);
  lab::Connection first(address);
  EXPECT_EQ(first.read_to_end(), "");
  EXPECT_TRUE(first.was_reset());
  lab::Connection second(address);
  second.send("CONNECT a.test:443 HTTP/1.1\r\nHost: a.test:443\r\n\r\n");
  EXPECT_EQ(second.read(12), "HTTP/1.1 403");
  thread.reset();
  EXPECT_EQ(events(), "end connect");
  EXPECT_EQ(last("end")["error"], "internal error: a bug");
}

constexpr int kServerFailure = 2, kNoName = 3;

TEST_F(AWorkerThatThrows, FailsThatQueryOnRecordAndAnswersTheNext) {
  lab::Connection client(lab::connected_socket(listen(&Listeners::dns_udp, SOCK_DGRAM), SOCK_DGRAM));
  client.send(lab::dns_query(1, "a.test"));
  client.send(lab::dns_query(2, "b.test"));
  EXPECT_EQ(lab::rcode_of(client.read_some()), kServerFailure);
  EXPECT_EQ(lab::rcode_of(client.read_some()), kNoName);
  thread.reset();
  EXPECT_EQ(events(), "end dns");
  EXPECT_EQ(last("end")["host"], "a.test");
  EXPECT_EQ(last("end")["error"], "internal error: a bug");
}

TEST_F(AWorkerThatThrows, EndsALookUpOnRecord) {
  calls = 1;
  options.read_resolver_file = [](const std::string& path) -> Result<std::string> {
    if (path == dns::kResolvConf) throw std::runtime_error("a bug");
    return std::string();
  };
  lab::Connection client(listen(&Listeners::dns_tcp, SOCK_STREAM));
  client.send(lab::framed(lab::dns_query(1, "new.test")));
  EXPECT_EQ(lab::rcode_of(client.read(14).substr(2)), kServerFailure);
  thread.reset();
  EXPECT_EQ(events(), "dns end");
  EXPECT_EQ(last("end")["id"].text(), last("dns")["id"].text());
  EXPECT_EQ(last("end")["error"], "internal error: a bug");
}

using AWorker = Harness;

// All of them wait before the thread starts, so that it finds many in one turn.
TEST_F(AWorker, AsksForTheProcessesOfManyConnectionsAtOnceAndGivesEachItsOwn) {
  std::size_t most_at_once = 0;
  options.find_process = [&](const std::vector<SocketQuery>& sockets) {
    most_at_once = std::max(most_at_once, sockets.size());
    std::vector<Process> found;
    found.reserve(sockets.size());
    for (const auto& socket : sockets) found.push_back({1, socket.source.to_string()});
    return found;
  };
  load("allow: []");
  Listeners listeners;
  std::vector<lab::Connection> clients;
  while (listeners.proxy.size() < 6) {
    const auto& listener = listeners.proxy.emplace_back(lab::bound_socket("127.0.0.1:0", SOCK_STREAM));
    for (int count = 0; count < 12; ++count)
      clients.emplace_back(lab::local_address(listener))
          .send("CONNECT a.test:443 HTTP/1.1\r\nHost: a.test\r\n\r\n");
  }
  {
    const WorkerThread thread(*gate, worker->config, worker->containment, listeners);
    for (auto& client : clients) EXPECT_EQ(client.read(12), "HTTP/1.1 403");
  }
  EXPECT_EQ(most_at_once, kMaxSocketQueries);
  ASSERT_EQ(records.size(), clients.size());
  for (const auto& record : records) EXPECT_EQ(record["program"].text(), record["source"].text());
}

TEST_F(AWorker, GivesEachQueryOfABatchADatagramOfItsOwn) {
  load("allow: []");
  // The last of these refuses segments, as some routes do.
  for (const auto& [address, omits_checksums] :
       {std::pair("127.0.0.1:0", 0), {"0.0.0.0:0", 0}, {"[::]:0", 0}, {"0.0.0.0:0", 1}}) {
    Listeners listeners;
    const auto& socket = listeners.dns_udp.emplace_back(lab::bound_socket(address, SOCK_DGRAM));
    ASSERT_EQ(::setsockopt(socket.get(), SOL_SOCKET, SO_NO_CHECK, &omits_checksums, sizeof(int)), 0);
    auto server = Endpoint::parse(lab::local_address(socket)).value();
    if (server.address.is_unspecified())
      server.address = *IpAddress::parse(server.address.is_v4() ? "127.0.0.9" : "::1");
    std::array clients{lab::Connection(lab::connected_socket(server.to_string(), SOCK_DGRAM)),
                       lab::Connection(lab::connected_socket(server.to_string(), SOCK_DGRAM))};
    const auto query = [](int id) { return lab::dns_query(id, id % 7 == 0 ? "longer.test" : "a.test"); };
    for (int id = 0; id < 40; ++id) clients.at(id / 5 % 2).send(query(id));
    const WorkerThread thread(*gate, worker->config, worker->containment, listeners);
    for (int id = 0; id < 40; ++id) {
      const auto reply = clients.at(id / 5 % 2).read_some();
      EXPECT_EQ(lab::id_of(reply), id) << address;
      EXPECT_EQ(reply.substr(4), query(id).substr(4)) << address;
    }
  }
}

}  // namespace
}  // namespace weir::proxy
