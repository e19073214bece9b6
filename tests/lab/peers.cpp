#include "tests/lab/peers.hpp"

#include "base/result.hpp"
#include "tests/lab/files.hpp"

namespace weir::lab {

std::string peers_path() {
  return source_path("build/peers");
}

bool has_peer(const std::string& program) {
  return exists(peers_path() + "/usr/sbin/" + program);
}

Words peer(const std::string& program) {
  if (!has_peer(program))
    throw Failure(program + " is not in build/peers; ./dev bench and ./dev test put it there");
  const auto libraries =
      output_of(shell(R"(printf %s: "$0"/lib/*-linux-* "$0"/usr/lib/*-linux-*)") + Words{peers_path()});
  return {"env", "LD_LIBRARY_PATH=" + libraries + peers_path(), peers_path() + "/usr/sbin/" + program};
}

}  // namespace weir::lab
