#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/clock.hpp"
#include "base/fd.hpp"

struct ssl_st;

// The clients and origins that drive a proxy. Every answer is checked: a refusal is never counted
// as work.
namespace weir::bench {

struct Load {
  double work = 0;  // requests, tunnels or GiB
  double seconds = 0;
  double p50_ms = 0;
  double p99_ms = 0;
};

// A blocking connection that costs the load's core less than the tests' does.
class Stream {
 public:
  explicit Stream(Fd socket);
  explicit Stream(std::string_view address);

  void open_tunnel(std::string_view authority);
  // A full TLS 1.3 handshake over kTlsGroup.
  void start_tls(const std::string& name);
  void send(std::string_view bytes);
  void receive(std::string& onto);
  int fd() const { return socket_.get(); }

 private:
  Fd socket_;
  std::shared_ptr<ssl_st> tls_;
};
constexpr const char* kTlsGroup = "X25519";

// Whether these bytes are a whole answer. Throws if they are the wrong one.
using AnswerCheck = bool (*)(std::string_view bytes);
// The origin's page: 1 KiB.
std::string page();
bool is_whole_page(std::string_view bytes);
void ask(Stream& stream, std::string_view question, AnswerCheck is_whole);

// Keeps one question in flight on every stream.
Load ask_on_all(std::vector<Stream>& streams, std::string_view question, AnswerCheck is_whole, Duration time);
// Does `job` again and again on each of `threads`.
Load repeat(int threads, Duration time, const std::function<void()>& job);

// An origin that speaks neither TLS nor HTTP. It echoes a ping, and answers download() without end.
class OpaqueOrigin {
 public:
  explicit OpaqueOrigin(std::string_view address);
  ~OpaqueOrigin();

 private:
  void serve();

  Fd listener_;
  std::thread thread_;
};
void ping(Stream& stream);
Load download(Stream& stream, Duration time);

// `weir-bench --boxed-load HOST PORT MILLISECONDS`, for a load that has to come from inside a box:
// a connection and a ping, again and again. It prints the members of its Load.
constexpr std::string_view kBoxedLoadFlag = "--boxed-load";
constexpr int kDiallingThreads = 16;
int run_boxed_load(const std::vector<std::string>& arguments);

}  // namespace weir::bench
