#include <netinet/in.h>
#include <netinet/udp.h>

#include <array>
#include <cstring>

#include "base/io/listener.hpp"
#include "base/io/task_set.hpp"
#include "dns/server/transports.hpp"

namespace weir::dns {
namespace {

constexpr std::size_t kBatchSize = 32;
// Holds a burst while one batch is recorded. The kernel may grant less.
constexpr int kReceiveBufferBytes = 1024 * 1024;

// Where a datagram came from and went to, in the form in which its reply needs that.
struct ReturnPath {
  SocketAddress peer;
  alignas(cmsghdr)
      std::array<char, CMSG_SPACE(sizeof(in6_pktinfo)) + CMSG_SPACE(sizeof(std::uint16_t))> control{};
  std::size_t control_size = 0;

  bool operator==(const ReturnPath& other) const {
    return peer.size == other.peer.size && std::memcmp(peer.get(), other.peer.get(), peer.size) == 0 &&
           control_size == other.control_size &&
           std::memcmp(control.data(), other.control.data(), control_size) == 0;
  }

  msghdr header_for(iovec& bytes) {
    return {.msg_name = peer.get(),
            .msg_namelen = peer.size,
            .msg_iov = &bytes,
            .msg_iovlen = 1,
            .msg_control = control.data(),
            .msg_controllen = control_size};
  }
};

// Makes a message's next part a datagram of its own, as large as the first (UDP segmentation offload). They
// then pass through the kernel's network code as one, which is most of the cost of a reply.
void add_segment(msghdr& message) {
  if (++message.msg_iovlen > 2) return;
  const auto size = static_cast<std::uint16_t>(message.msg_iov->iov_len);
  auto* control =
      reinterpret_cast<cmsghdr*>(static_cast<char*>(message.msg_control) + message.msg_controllen);
  *control = {.cmsg_len = CMSG_LEN(sizeof size), .cmsg_level = SOL_UDP, .cmsg_type = UDP_SEGMENT};
  std::memcpy(CMSG_DATA(control), &size, sizeof size);
  message.msg_controllen += CMSG_SPACE(sizeof size);
}

// A kernel that lacks the option would send the parts as one datagram.
bool can_segment(int fd) {
  int size = -1;
  socklen_t length = sizeof size;
  return ::getsockopt(fd, SOL_UDP, UDP_SEGMENT, &size, &length) == 0 && size == 0;
}

// A client takes a reply only from the address that it asked, which on a wildcard socket the kernel
// would not always choose. This reads that address, and makes it the source of the reply.
std::optional<IpAddress> turn_around(msghdr& received) {
  cmsghdr* control = CMSG_FIRSTHDR(&received);
  if (control == nullptr) return std::nullopt;
  if (control->cmsg_level == IPPROTO_IP && control->cmsg_type == IP_PKTINFO) {
    in_pktinfo info{};
    std::memcpy(&info, CMSG_DATA(control), sizeof info);
    info = {.ipi_spec_dst = info.ipi_addr};
    std::memcpy(CMSG_DATA(control), &info, sizeof info);
    return IpAddress::from_wire({reinterpret_cast<const char*>(&info.ipi_spec_dst), sizeof(in_addr)});
  }
  if (control->cmsg_level == IPPROTO_IPV6 && control->cmsg_type == IPV6_PKTINFO) {
    in6_pktinfo info{};
    std::memcpy(&info, CMSG_DATA(control), sizeof info);
    info.ipi6_ifindex = 0;
    std::memcpy(CMSG_DATA(control), &info, sizeof info);
    return IpAddress::from_wire({reinterpret_cast<const char*>(&info.ipi6_addr), sizeof(in6_addr)});
  }
  received.msg_controllen = 0;
  return std::nullopt;
}

void configure(int fd, const Endpoint& local) {
  const auto set = [fd](int level, int option, int value) {
    ::setsockopt(fd, level, option, &value, sizeof value);
  };
  set(SOL_SOCKET, SO_RCVBUF, kReceiveBufferBytes);
  if (!local.address.is_unspecified()) return;
  if (local.address.is_v4()) return set(IPPROTO_IP, IP_PKTINFO, 1);
  set(IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
  // An IPv6 address that is local by a route alone is otherwise refused as a source.
  set(IPPROTO_IPV6, IPV6_FREEBIND, 1);
}

io::Task<> look_up_and_reply(int fd, Responder& responder, Exchange exchange, ReturnPath path) {
  co_await responder.look_up(exchange);
  iovec bytes{exchange.reply.data(), exchange.reply.size()};
  const msghdr header = path.header_for(bytes);
  ::sendmsg(fd, &header, MSG_DONTWAIT);
}

// Many queries for three system calls: one to receive, one to record and one to reply.
class DatagramBatch {
 public:
  DatagramBatch(int fd, const Endpoint& local, Responder& responder)
      : fd_(fd), local_(local), responder_(responder), can_segment_(can_segment(fd)) {}

  // Returns how many queries there were.
  std::size_t serve() {
    const auto count = receive();
    for (std::size_t i = 0; i < count; ++i) begin(i);
    if (count > 0) responder_.record(std::span(exchanges_).first(count));
    std::size_t replies = 0, messages = 0;
    const ReturnPath* last_path = nullptr;
    for (std::size_t i = 0; i < count; ++i) {
      auto& exchange = exchanges_[i];
      if (exchange.next == Exchange::Next::look_up) {
        lookups_.add(look_up_and_reply(fd_, responder_, std::exchange(exchange, Exchange()), paths_[i]));
      } else if (exchange.next == Exchange::Next::reply) {
        auto& bytes = vectors_[replies++] = {exchange.reply.data(), exchange.reply.size()};
        if (can_segment_ && last_path != nullptr && *last_path == paths_[i] &&
            bytes.iov_len == vectors_[replies - 2].iov_len) {
          add_segment(headers_[messages - 1].msg_hdr);
        } else {
          headers_[messages++].msg_hdr = paths_[i].header_for(bytes);
        }
        last_path = &paths_[i];
      }
      exchange.asker.reset();
    }
    send(messages);
    return count;
  }

 private:
  std::size_t receive() {
    for (std::size_t i = 0; i < kBatchSize; ++i) {
      vectors_[i] = {messages_[i].data(), messages_[i].size()};
      paths_[i].peer.size = sizeof(sockaddr_storage);
      paths_[i].control_size = CMSG_SPACE(sizeof(in6_pktinfo));
      headers_[i].msg_hdr = paths_[i].header_for(vectors_[i]);
    }
    const int count = ::recvmmsg(fd_, headers_.data(), kBatchSize, MSG_DONTWAIT, nullptr);
    return count < 0 ? 0 : static_cast<std::size_t>(count);
  }

  void begin(std::size_t i) {
    auto& header = headers_[i].msg_hdr;
    const Endpoint asked{turn_around(header).value_or(local_.address), local_.port};
    paths_[i].peer.size = header.msg_namelen;
    paths_[i].control_size = header.msg_controllen;
    exchanges_[i].source = Endpoint::from_socket_address(paths_[i].peer.get()).value_or(Endpoint());
    responder_.begin(exchanges_[i], {messages_[i].data(), headers_[i].msg_len}, asked);
  }

  // A reply that cannot be sent is dropped, like any datagram; the others still go.
  void send(std::size_t count) {
    for (std::size_t at = 0; at < count;) {
      const int sent = ::sendmmsg(fd_, &headers_[at], static_cast<unsigned>(count - at), MSG_DONTWAIT);
      if (sent <= 0 && headers_[at].msg_hdr.msg_iovlen > 1) send_singly(headers_[at].msg_hdr);
      at += sent > 0 ? static_cast<std::size_t>(sent) : 1;
    }
  }

  // Not every route takes segments.
  void send_singly(msghdr message) const {
    message.msg_controllen -= CMSG_SPACE(sizeof(std::uint16_t));
    for (auto& part : std::span(message.msg_iov, message.msg_iovlen)) {
      message.msg_iov = &part;
      message.msg_iovlen = 1;
      ::sendmsg(fd_, &message, MSG_DONTWAIT);
    }
  }

  int fd_;
  Endpoint local_;
  Responder& responder_;
  bool can_segment_;
  std::array<std::array<char, kMaxUdpBytes>, kBatchSize> messages_;
  std::array<ReturnPath, kBatchSize> paths_;
  std::array<iovec, kBatchSize> vectors_{};
  std::array<mmsghdr, kBatchSize> headers_{};
  std::array<Exchange, kBatchSize> exchanges_;
  io::TaskSet lookups_;
};

}  // namespace

io::Task<> serve_datagrams(io::Socket& socket, Responder& responder) {
  const auto local = io::local_endpoint(socket.fd()).value_or(Endpoint());
  configure(socket.fd(), local);
  co_await socket.readable();
  const auto batch = std::make_unique<DatagramBatch>(socket.fd(), local, responder);
  for (;;) {
    if (batch->serve() < kBatchSize) {
      socket.ran_dry();
      co_await socket.readable();
    } else {
      co_await socket.loop().end_of_turn();
    }
  }
}

}  // namespace weir::dns
