#include "dns/upstream/channel.hpp"

// Later versions deprecate calls that have no replacement in 1.18.
#define CARES_NO_DEPRECATED
#include <ares.h>
#include <sys/epoll.h>

#include <array>
#include <cstring>
#include <memory>

#include "dns/wire/message.hpp"
#include "dns/wire/response.hpp"

namespace weir::dns {
namespace {

constexpr int kEventsPerTurn = 16;

int set_servers(ares_channel channel, const std::vector<Endpoint>& servers) {
  std::vector<ares_addr_port_node> nodes(servers.size());
  for (std::size_t i = 0; i < servers.size(); ++i) {
    const auto wire = servers[i].address.wire();
    nodes[i].next = i + 1 < nodes.size() ? &nodes[i + 1] : nullptr;
    nodes[i].family = servers[i].address.is_v4() ? AF_INET : AF_INET6;
    nodes[i].udp_port = nodes[i].tcp_port = servers[i].port;
    std::memcpy(&nodes[i].addr, wire.data(), wire.size());
  }
  return ares_set_servers_ports(channel, nodes.data());
}

Answer answer_for(int status) {
  switch (status) {
    case ARES_ETIMEOUT:
      return {.status = Answer::Status::timed_out, .error = "the resolver did not answer in time"};
    case ARES_ENOTFOUND:  // c-ares itself refuses .onion (RFC 7686)
      return {.status = Answer::Status::no_name, .error = "the name does not exist"};
    case ARES_ECONNREFUSED:  // 1.18 says this of SERVFAIL and REFUSED too
      return {.error = "the resolver could not be reached or could not answer"};
    default:
      return {.error = std::string("the look-up failed: ") + ares_strerror(status)};
  }
}

}  // namespace

struct Channel::Asked {
  Channel& channel;
  Question question;
};

Channel::Channel(io::Loop& loop, std::vector<Endpoint> servers, Callback callback)
    : loop_(loop), servers_(std::move(servers)), callback_(std::move(callback)), timer_(loop, [this] {
        ares_process_fd(ares_, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
        set_timer();
      }) {}

Channel::~Channel() {
  close();
}

void Channel::ask(const Question& question) {
  if (pending_ == 0 && servers_.empty() && Clock::now() > opened_ + kConfigurationLifetime) close();
  if (const auto opened = open(); !opened) return callback_(question, {.error = opened.error().message});
  ++pending_;
  // Unlike ares_search and ares_getaddrinfo, this sends the one name that it is given.
  ares_query(ares_, question.name.c_str(), kClassInternet, question.type, on_response,
             new Asked{*this, question});
  set_timer();
}

Result<> Channel::open() {
  if (ares_ != nullptr) return {};
  if (!sockets_) {
    Fd set(::epoll_create1(EPOLL_CLOEXEC));
    if (!set) return errno_error("cannot start the resolver");
    sockets_ = io::Socket(loop_, std::move(set));
  }
  if (!events_ || events_.done()) {
    events_ = process_events();
    events_.start();
  }
  ares_options options{};
  options.flags = ARES_FLAG_EDNS | ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES;
  options.timeout = static_cast<int>(kUpstreamTimeout.count());
  options.tries = kUpstreamTries;
  options.ednspsz = kMaxUdpBytes;
  options.sock_state_cb = on_socket;
  options.sock_state_cb_data = this;
  int mask = ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_EDNSPSZ | ARES_OPT_SOCK_STATE_CB;
#ifdef ARES_OPT_QUERY_CACHE
  mask |= ARES_OPT_QUERY_CACHE;  // with a time of zero, which turns its own cache off
#endif
  int status = ares_init_options(&ares_, &options, mask);
  if (status == ARES_SUCCESS && !servers_.empty()) status = set_servers(ares_, servers_);
  if (status != ARES_SUCCESS) {
    close();
    return Error{std::string("cannot start the resolver: ") + ares_strerror(status)};
  }
  opened_ = Clock::now();
  return {};
}

void Channel::close() {
  timer_.cancel();
  if (ares_ != nullptr) ares_destroy(std::exchange(ares_, nullptr));
}

io::Task<> Channel::process_events() {
  for (;;) {
    co_await sockets_.readable();
    std::array<epoll_event, kEventsPerTurn> events{};
    const int count = ::epoll_wait(sockets_.fd(), events.data(), kEventsPerTurn, 0);
    for (int i = 0; i < count; ++i) {
      const int fd = events[i].data.fd;
      ares_process_fd(ares_, (events[i].events & ~EPOLLOUT) != 0 ? fd : ARES_SOCKET_BAD,
                      (events[i].events & EPOLLOUT) != 0 ? fd : ARES_SOCKET_BAD);
    }
    set_timer();
  }
}

void Channel::set_timer() {
  timeval left{};
  if (ares_ == nullptr || ares_timeout(ares_, nullptr, &left) == nullptr) return timer_.cancel();
  timer_.set(Duration(left.tv_sec * 1000 + left.tv_usec / 1000 + 1));
}

void Channel::on_socket(void* channel, int fd, int readable, int writable) {
  const int set = static_cast<Channel*>(channel)->sockets_.fd();
  epoll_event wanted{.data = {.fd = fd}};
  if (readable != 0) wanted.events |= EPOLLIN;
  if (writable != 0) wanted.events |= EPOLLOUT;
  ::epoll_ctl(set, EPOLL_CTL_DEL, fd, nullptr);
  if (wanted.events != 0) ::epoll_ctl(set, EPOLL_CTL_ADD, fd, &wanted);
}

void Channel::on_response(void* asked, int status, int /*timeouts*/, unsigned char* bytes, int size) {
  const std::unique_ptr<Asked> owned(static_cast<Asked*>(asked));
  auto& [channel, question] = *owned;
  --channel.pending_;
  if (bytes == nullptr) return channel.callback_(question, answer_for(status));
  const std::string_view message(reinterpret_cast<const char*>(bytes), static_cast<std::size_t>(size));
  channel.callback_(question, read_response(message, question, Clock::now()));
}

}  // namespace weir::dns
