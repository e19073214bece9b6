#include "netns-setup/netlink.hpp"

#include <arpa/inet.h>
#include <linux/netlink.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace weir::netns {
namespace {

// The kernel sizes a datagram by the reader's buffer, up to this.
constexpr std::size_t kMaxDatagram = 32768;

constexpr std::size_t aligned(std::size_t size) {
  return (size + 3) & ~std::size_t{3};
}

void append_padded(std::string& to, std::string_view bytes) {
  to += bytes;
  to.resize(aligned(to.size()));
}

void skip(std::string_view& bytes, std::size_t size) {
  bytes.remove_prefix(std::min(aligned(size), bytes.size()));
}

}  // namespace

Attributes& Attributes::bytes(std::uint16_t type, std::string_view value) {
  const nlattr header{static_cast<std::uint16_t>(sizeof(nlattr) + value.size()), type};
  encoded_ += bytes_of(header);
  append_padded(encoded_, value);
  return *this;
}

Attributes& Attributes::text(std::uint16_t type, std::string_view value) {
  return bytes(type, std::string(value) + '\0');
}

Attributes& Attributes::big_endian(std::uint16_t type, std::uint32_t value) {
  return bytes(type, bytes_of(htonl(value)));
}

Attributes& Attributes::nested(std::uint16_t type, const Attributes& inner) {
  return bytes(type | NLA_F_NESTED, inner.encoded());
}

std::optional<std::string_view> find_attribute(std::string_view attributes, std::uint16_t type) {
  while (const auto header = plain_at<nlattr>(attributes)) {
    if (header->nla_len < sizeof(nlattr) || header->nla_len > attributes.size()) break;
    if ((header->nla_type & NLA_TYPE_MASK) == type) {
      return attributes.substr(sizeof(nlattr), header->nla_len - sizeof(nlattr));
    }
    skip(attributes, header->nla_len);
  }
  return {};
}

void Requests::add(std::uint16_t type, std::uint16_t flags, std::string_view header, const Attributes& rest) {
  const auto size = sizeof(nlmsghdr) + aligned(header.size()) + rest.encoded().size();
  const nlmsghdr outer{static_cast<std::uint32_t>(size), type,
                       static_cast<std::uint16_t>(flags | NLM_F_REQUEST), ++sequence_, 0};
  encoded_ += bytes_of(outer);
  append_padded(encoded_, header);
  encoded_ += rest.encoded();
}

Result<Netlink> Netlink::open(int protocol) {
  Fd socket(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol));
  if (!socket) return errno_error("cannot open a netlink socket");
  return Netlink(std::move(socket));
}

Result<> Netlink::send(const Requests& requests, std::string_view step, const OnMessage& on_reply) {
  if (::send(fd(), requests.encoded().data(), requests.encoded().size(), 0) < 0) return errno_error(step);
  int refusal = 0;
  const OnMessage sort = [&](std::uint16_t type, std::string_view payload) {
    if (type == NLMSG_ERROR) {
      if (refusal == 0) refusal = -plain_at<int>(payload).value_or(-EPROTO);
    } else if (type != NLMSG_DONE && on_reply) {
      on_reply(type, payload);
    }
  };
  while (receive(sort)) {
  }
  if (refusal == 0) return {};
  errno = refusal;
  return errno_error(step);
}

bool Netlink::receive(const OnMessage& on_message) {
  std::array<char, kMaxDatagram> datagram;
  sockaddr_nl sender{};
  socklen_t sender_size = sizeof sender;
  const auto size = ::recvfrom(fd(), datagram.data(), datagram.size(), 0,
                               reinterpret_cast<sockaddr*>(&sender), &sender_size);
  // ENOBUFS tells of messages that were dropped; others are still waiting.
  if (size < 0) return errno == ENOBUFS || errno == EINTR;
  if (sender.nl_pid != 0) return true;  // not from the kernel

  std::string_view rest(datagram.data(), static_cast<std::size_t>(size));
  while (const auto header = plain_at<nlmsghdr>(rest)) {
    if (header->nlmsg_len < sizeof(nlmsghdr) || header->nlmsg_len > rest.size()) break;
    on_message(header->nlmsg_type, rest.substr(sizeof(nlmsghdr), header->nlmsg_len - sizeof(nlmsghdr)));
    skip(rest, header->nlmsg_len);
  }
  return true;
}

}  // namespace weir::netns
