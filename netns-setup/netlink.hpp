#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"
#include "base/result.hpp"

// As much of netlink (RFC 3549) as weir speaks. libmnl would do, but it cannot be linked statically.
namespace weir::netns {

template <class Plain>
std::string_view bytes_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// The structure at the start of `bytes`, if they hold one.
template <class Plain>
std::optional<Plain> plain_at(std::string_view bytes) {
  if (bytes.size() < sizeof(Plain)) return {};
  Plain value;
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

// A run of attributes under construction.
class Attributes {
 public:
  Attributes& bytes(std::uint16_t type, std::string_view value);
  Attributes& text(std::uint16_t type, std::string_view value);
  // netfilter wants numbers in network order; the routing messages, in the host's.
  Attributes& big_endian(std::uint16_t type, std::uint32_t value);
  Attributes& nested(std::uint16_t type, const Attributes& inner);

  std::string_view encoded() const { return encoded_; }

 private:
  std::string encoded_;
};

std::optional<std::string_view> find_attribute(std::string_view attributes, std::uint16_t type);

// Messages that go to the kernel in one write.
class Requests {
 public:
  void add(std::uint16_t type, std::uint16_t flags, std::string_view header, const Attributes& rest = {});
  void append(const Requests& more) { encoded_ += more.encoded_; }

  std::string_view encoded() const { return encoded_; }

 private:
  std::string encoded_;
  std::uint32_t sequence_ = 0;
};

// A netlink socket. It belongs for good to the network namespace in which it was opened.
class Netlink {
 public:
  using OnMessage = std::function<void(std::uint16_t type, std::string_view payload)>;

  static Result<Netlink> open(int protocol);
  explicit Netlink(Fd socket) : socket_(std::move(socket)) {}

  // The kernel answers before the write returns, so this never waits. The first refusal is the
  // error, behind `step`.
  Result<> send(const Requests& requests, std::string_view step, const OnMessage& on_reply = {});

  // Hands over the messages of one datagram. False if none has come.
  bool receive(const OnMessage& on_message);

  int fd() const { return socket_.get(); }
  Fd release() { return std::move(socket_); }

 private:
  Fd socket_;
};

}  // namespace weir::netns
