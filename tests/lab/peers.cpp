#include "tests/lab/peers.hpp"

#include "base/result.hpp"
#include "tests/lab/files.hpp"

namespace weir::lab {
namespace {

std::string path_of_peer(const std::string& program) {
  const auto usual = peers_path() + "/usr/sbin/" + program;
  return exists(usual) ? usual : peers_path() + "/usr/bin/" + program;
}

}  // namespace

std::string peers_path() {
  return source_path("build/peers");
}

bool has_peer(const std::string& program) {
  return exists(path_of_peer(program));
}

Words peer(const std::string& program) {
  if (!has_peer(program))
    throw Failure(program + " is not in build/peers; ./dev bench and ./dev test put it there");
  const auto libraries =
      output_of(shell(R"(printf %s: "$0"/lib/*-linux-* "$0"/usr/lib/*-linux-*)") + Words{peers_path()});
  return {"env", "LD_LIBRARY_PATH=" + libraries + peers_path(), path_of_peer(program)};
}

Process start_redis_server(const std::string& address, const std::string& folder, const Words& flags) {
  const auto colon = address.rfind(':');
  Process server(peer("redis-server") +
                     Words{"--bind", address.substr(0, colon), "--port", address.substr(colon + 1), "--dir",
                           folder, "--save", "", "--protected-mode", "no"} +
                     flags,
                 {.limit = std::chrono::hours(1)});
  server.await_output("Ready to accept connections");
  return server;
}

}  // namespace weir::lab
