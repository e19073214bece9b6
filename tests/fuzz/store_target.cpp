// What a store may answer.
#include "base/text.hpp"
#include "proxy/store/shared_containment.hpp"
#include "proxy/store/sync.hpp"
#include "tests/fuzz/target.hpp"

namespace weir::fuzz {
namespace {

bool store_reply(std::string_view input) {
  const auto whole = proxy::RespReader().feed(input);
  const auto words = whole ? *whole : std::nullopt;
  if (!words) return false;
  proxy::RespReader reader;
  std::optional<proxy::RespWords> again;
  for (std::size_t at = 0; !again && at < input.size(); at += 3)
    again = reader.feed(input.substr(at, 3)).value();
  require(again == words, "a reply does not depend on the split");

  const auto reply = proxy::SyncReply::parse(*words, {.epoch = "e", .orders = {{.wanted = 64}}});
  if (!reply) return false;
  for (const auto& answer : reply->answers)
    require(answer.granted <= 64, "a lease is no larger than was asked");
  proxy::SharedContainment known;
  for (const auto& line : reply->lines) {
    if (const auto change = proxy::SharedContainment::parse(line)) known.merge(*change, true);
  }
  known.doubt_store();
  for (const auto& line : known.unsent(proxy::kLinesInOneSync))
    require(printable(line) == line && proxy::SharedContainment::parse(line),
            "a line is printable, and is read back");
  return true;
}

}  // namespace

Target store_target() {
  return {"store",
          store_reply,
          "proxy/store/(resp|sync|shared_containment)",
          {"*12\r\n+e\r\n:0\r\n:2\r\n+quarantine 5 a\r\n$10\r\nrevoke 0 "
           "b\r\n:1\r\n+key\r\n:64\r\n:90\r\n:1\r\n:0\r\n:0\r\n"}};
}

}  // namespace weir::fuzz
