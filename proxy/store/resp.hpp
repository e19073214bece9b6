#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

struct redisReader;

// Redis's protocol, RESP2, on hiredis. It holds no socket.
namespace weir::proxy {

// A command's arguments, or a reply's values with their numbers in decimal.
using RespWords = std::vector<std::string>;

std::string resp_command(const RespWords& words);

// Reads the reply to one command: a single value, or an array of those.
class RespReader {
 public:
  static constexpr std::size_t kMaxBytes = 4 << 20, kMaxValues = 4096;

  RespReader();

  // Gives nothing until the reply is whole. An error of the server's own has the code EREMOTE.
  Result<std::optional<RespWords>> feed(std::string_view bytes);

 private:
  std::unique_ptr<redisReader, void (*)(redisReader*)> reader_;
  std::size_t bytes_ = 0;
};

}  // namespace weir::proxy
