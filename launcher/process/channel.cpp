#include "launcher/process/channel.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "launcher/kernel.hpp"

namespace weir::launcher {
namespace {

constexpr std::size_t kMaxDescriptors = 253;  // the kernel's SCM_MAX_FD
constexpr std::uint32_t kMaxText = 64 << 20;

struct Header {
  Message::Kind kind;
  int number;
  std::uint32_t text_size;
};

struct alignas(cmsghdr) Control {
  std::array<char, CMSG_SPACE(kMaxDescriptors * sizeof(int))> bytes{};
};

}  // namespace

std::pair<Channel, Channel> Channel::pair() {
  std::array<int, 2> ends{};
  must(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "cannot make a socket pair");
  std::pair<Channel, Channel> channels;
  channels.first.socket_.reset(ends[0]);
  channels.second.socket_.reset(ends[1]);
  return channels;
}

bool Channel::send(const Message& message) const {
  if (message.descriptors.size() > kMaxDescriptors || message.text.size() > kMaxText)
    throw Failure("a file or variable for the box is larger than 64 MiB");
  Header header{message.kind, message.number, static_cast<std::uint32_t>(message.text.size())};
  std::array<iovec, 2> parts = {
      {{&header, sizeof header}, {const_cast<char*>(message.text.data()), header.text_size}}};
  msghdr packet{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  Control control;
  if (!message.descriptors.empty()) {
    static_assert(sizeof(Fd) == sizeof(int));
    const auto size = message.descriptors.size() * sizeof(int);
    packet.msg_control = control.bytes.data();
    packet.msg_controllen = CMSG_SPACE(size);
    auto* rights = CMSG_FIRSTHDR(&packet);
    *rights = {.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), static_cast<const void*>(message.descriptors.data()), size);
  }
  return ::sendmsg(fd(), &packet, MSG_NOSIGNAL) == static_cast<ssize_t>(sizeof header + header.text_size);
}

std::optional<Message> Channel::receive() const {
  Header header{};
  iovec part{&header, sizeof header};
  Control control;
  msghdr packet{.msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  auto size = ::recvmsg(fd(), &packet, MSG_WAITALL | MSG_CMSG_CLOEXEC);
  if (size != sizeof header || header.text_size > kMaxText) return {};

  Message message{header.kind, header.number, std::string(header.text_size, '\0')};
  if (const auto* rights = CMSG_FIRSTHDR(&packet)) {
    for (auto at = CMSG_LEN(0); at + sizeof(int) <= rights->cmsg_len; at += sizeof(int)) {
      int descriptor = -1;
      std::memcpy(&descriptor, reinterpret_cast<const char*>(rights) + at, sizeof descriptor);
      message.descriptors.emplace_back(descriptor);
    }
  }
  size = message.text.empty() ? 0 : ::recv(fd(), message.text.data(), message.text.size(), MSG_WAITALL);
  if (size != header.text_size || (packet.msg_flags & MSG_CTRUNC) != 0) return {};
  return message;
}

Message Channel::expect(Message::Kind kind) const {
  auto message = receive();
  if (message && message->kind == kind) return std::move(*message);
  throw Failure(message && message->kind == Message::Kind::failed
                    ? message->text
                    : "the box ended while it was being set up");
}

}  // namespace weir::launcher
