#include <gtest/gtest.h>

#include <algorithm>
#include <cerrno>

#include "proxy/store/address.hpp"
#include "proxy/store/shared_containment.hpp"
#include "proxy/store/sync.hpp"

namespace weir::proxy {
namespace {

TEST(StoreAddresses, HaveAUserAPortAndADatabaseButNoPassword) {
  const auto full = StoreAddress::parse("rediss://gate@[::1]:7000/3").value();
  EXPECT_TRUE(full.uses_tls && full.user == "gate" && full.database == 3);
  EXPECT_EQ(full.to_string(), "[::1]:7000");
  EXPECT_EQ(StoreAddress::parse("redis://store.example/")->to_string(), "store.example:6379");
  for (const auto* url : {"store.example:6379", "http://a", "redis://", "redis://a:0", "redis://a/x",
                          "redis://169.254.77.77", "redis://:secret@a", "redis://u:secret/x@a",
                          "redis://a?password=secret", "redis://a/0?password=secret"}) {
    const auto parsed = StoreAddress::parse(url);
    ASSERT_FALSE(parsed) << url;
    EXPECT_EQ(parsed.error().message.find("secret"), std::string::npos);
  }
}

TEST(RespReplies, AreReadHoweverTheyAreSplit) {
  const std::string_view bytes = "*3\r\n:12\r\n$4\r\na\r\nb\r\n+OK\r\n";
  for (std::size_t cut = 1; cut < bytes.size(); ++cut) {
    RespReader reader;
    EXPECT_FALSE(reader.feed(bytes.substr(0, cut)).value());
    EXPECT_EQ(reader.feed(bytes.substr(cut)).value(), (RespWords{"12", "a\r\nb", "OK"}));
  }
  EXPECT_EQ(RespReader().feed("-LOADING wait\r\n").error().code, EREMOTE);
}

TEST(RespReplies, AreBoundedInTheirBytesAndValues) {
  EXPECT_TRUE(RespReader().feed("*4096\r\n"));
  for (const auto* bytes : {"*4097\r\n", "*1\r\n*1\r\n", "$-1\r\n", "HTTP/1.1 400 Bad Request\r\n"})
    EXPECT_FALSE(RespReader().feed(bytes)) << bytes;
  RespReader reader;
  EXPECT_TRUE(reader.feed("$9999999\r\n"));
  EXPECT_FALSE(reader.feed(std::string(RespReader::kMaxBytes, 'a')));
}

TEST(SyncReplies, GrantNoMoreThanWasAskedFor) {
  const SyncRequest request{.epoch = "e", .orders = {{.wanted = 5}}};
  EXPECT_EQ(
      SyncReply::parse({"e", "0", "1", "line", "0", "5", "9", "1", "0", "0"}, request)->answers.at(0).granted,
      5U);
  EXPECT_FALSE(SyncReply::parse({"e", "0", "1", "line", "0", "6", "9", "1", "0", "0"}, request));
  EXPECT_FALSE(SyncReply::parse({"e", "0", "1", "line", "0", "5", "9", "1", "0"}, request));
  EXPECT_TRUE(SyncReply::parse({"another"}, request)->answers.empty());
}

TEST(SharedContainments, AgreeInAnyOrderAndAChangeOutranksAClockThatIsAhead) {
  std::vector<std::string> lines = {"quarantine 5 a", "quarantine 9 b", "release 6 a", "release 9 b",
                                    "revoke 0 a"};
  do {
    SharedContainment known;
    for (const auto& line : lines) known.merge(SharedContainment::parse(line).value(), true);
    EXPECT_EQ(known.in_force().quarantined, (std::set<std::string, std::less<>>{"b"}));
    EXPECT_EQ(known.in_force().revoked.size(), 1U);
    EXPECT_TRUE(known.make({"quarantine", "a", 1}));
    EXPECT_EQ(known.unsent(9), std::vector<std::string>{"quarantine 7 a"});
  } while (std::ranges::next_permutation(lines).found);
}

TEST(SharedContainments, TakeOnlySoManyLinesFromAStore) {
  SharedContainment known;
  for (std::size_t count = 0; count < SharedContainment::kMaxLines; ++count)
    known.merge({"revoke", std::to_string(count)}, true);
  EXPECT_FALSE(known.merge({"revoke", "more"}, true));
  EXPECT_TRUE(known.make({"revoke", "more"}));
  EXPECT_FALSE(SharedContainment::parse("revoke 0 " + std::string(257, 'a')));
  EXPECT_FALSE(SharedContainment::parse("revoke 0 \x1b[2J"));
}

}  // namespace
}  // namespace weir::proxy
