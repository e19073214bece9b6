#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/io/socket.hpp"
#include "base/io/task.hpp"
#include "proxy/transport/spares.hpp"

namespace weir::proxy {

// What turns a socket's bytes into the bytes that a Channel carries: TLS.
class Cipher {
 public:
  virtual ~Cipher() = default;
  virtual io::Transfer read(std::span<char> into) = 0;
  virtual io::Transfer write(std::string_view bytes) = 0;
  // Waits until read() is worth another try.
  virtual io::Waiter readable() = 0;
  virtual void say_goodbye() = 0;
  // The connection ended without the peer's goodbye.
  virtual bool was_cut() const = 0;
  // The common name in the certificate that the peer showed, if it showed one.
  virtual std::optional<std::string> peer_name() const = 0;
};

// A TCP connection, plain or under TLS, with a queue for each direction.
class Channel {
 public:
  Channel(io::Socket socket, Spares& spares) : socket_(std::move(socket)), input_(spares), output_(spares) {}

  io::Socket& socket() { return socket_; }
  bool is_plain() const { return cipher_ == nullptr; }
  std::unique_ptr<Cipher>& cipher() { return cipher_; }

  // Bytes read and not yet consumed.
  Buffer& input() { return input_; }
  // Adds to input() what can be read now.
  io::Transfer fill();
  io::Waiter readable() { return cipher_ ? cipher_->readable() : socket_.readable(); }
  // Adds to input(), waiting if need be. False at the end of the stream, or on an error.
  io::Task<bool> read_more();
  // The same, unless input() has something already.
  io::Task<bool> await_input();
  // Ends once the peer has vanished. A peer that has only finished sending may still be listening.
  io::Task<> await_loss();

  // Bytes that flush() has yet to send.
  Buffer& output() { return output_; }
  io::Task<bool> flush();

  // The peer has closed its side, or the connection has failed.
  bool input_is_over() const { return input_is_over_; }
  // TLS has ended without the peer's goodbye.
  bool was_cut() const { return cipher_ && cipher_->was_cut(); }

  void shutdown_write();
  // Makes the close a reset, so that the peer cannot take a cut stream for a whole one.
  void abort();
  bool aborted() const { return aborted_; }

 private:
  io::Socket socket_;
  std::unique_ptr<Cipher> cipher_;
  Buffer input_;
  Buffer output_;
  bool input_is_over_ = false;
  bool write_is_shut_ = false;
  bool aborted_ = false;
};

// Reads until `parse` makes a message of the input, and consumes that. Gives none if the input ends first.
template <class Parse>
auto read_message(Channel& channel, Parse parse) -> io::Task<decltype(parse({}))> {
  for (;;) {
    auto message = parse(channel.input().bytes());
    if (message) channel.input().consume(message->size);
    if (message || channel.input_is_over()) co_return message;
    co_await channel.read_more();
  }
}

// Sends what is queued, then reads for a short while. Closing with input unread would send a reset,
// and the peer could lose our last answer to it (RFC 9112 section 9.6).
io::Task<> close_gently(Channel& channel);

}  // namespace weir::proxy
