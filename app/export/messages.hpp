#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "app/export/collector.hpp"
#include "base/file_snapshot.hpp"
#include "sandbox/channel.hpp"

// Between `weir log export` and the confined process that talks to the collector.
namespace weir::app {

enum class PosterMessage : std::uint32_t {
  set_up,  // a PosterSetup
  post,    // a request's body
  answer,  // a PostAnswer, which is all that the poster can say
};
using PosterChannel = sandbox::Channel<PosterMessage>;

struct PosterSetup {
  Collector collector;
  FileSnapshot files;  // those of TLS and of the resolver
  std::string system_roots;
};

// What is read of a collector's reply, and what is shown of that.
constexpr std::size_t kMaxCollectorReplyBytes = 64 * 1024;
constexpr std::size_t kMaxCollectorTextBytes = 500;

struct PostAnswer {
  int status = 0;           // 0 if there was no reply
  bool is_lasting = false;  // there was none, and trying again will not help
  std::string text;         // why there was none, or the collector's words
  std::uint64_t retry_after_seconds = 0;
  std::uint64_t rejected = 0;  // records of a request that succeeded in part
  bool is_confined = true;

  static PostAnswer of_reply(int status, std::string_view retry_after, std::string_view body);
};

}  // namespace weir::app
