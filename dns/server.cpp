#include "dns/server.hpp"

#include "base/io/task_set.hpp"
#include "dns/server/transports.hpp"

namespace weir::dns {

struct Server::State {
  io::Loop& loop;
  Responder responder;
  io::TaskSet tasks;
};

Server::Server(io::Loop& loop, Resolver& resolver, audit::Journal& journal, AnswerMemory& memory,
               Identify identify)
    : state_(new State{loop, Responder(resolver, journal, memory, std::move(identify))}) {}

Server::~Server() = default;

void Server::serve_udp(Fd socket) {
  state_->tasks.add(serve_datagrams(io::Socket(state_->loop, std::move(socket)), state_->responder));
}

void Server::serve_tcp(Fd listener) {
  state_->tasks.add(serve_connections(io::Socket(state_->loop, std::move(listener)), state_->responder));
}

}  // namespace weir::dns
