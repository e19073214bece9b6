#include "proxy/admission/issuer_keys.hpp"

#include <gtest/gtest.h>

namespace weir::proxy {
namespace {

using namespace std::chrono_literals;

class FetchedIssuerKeys : public testing::Test {
 protected:
  using Cause = IssuerKeys::Cause;

  FetchedIssuerKeys() {
    EXPECT_TRUE(cache_.begin_fetch(Cause::schedule, start_));
    EXPECT_EQ(cache_.settle(document_, start_), "");
  }

  const std::string document_ =
      R"({"keys":[{"kty":"OKP","crv":"Ed25519","x":")" + std::string(43, 'A') + R"("}]})";
  const Instant start_ = Instant() + 1h;
  IssuerKeys cache_;
};

TEST_F(FetchedIssuerKeys, AreRefreshedEveryFiveMinutesByOneCaller) {
  const auto first = cache_.keys(start_);
  EXPECT_FALSE(cache_.begin_fetch(Cause::schedule, start_ + 299s));
  EXPECT_TRUE(cache_.begin_fetch(Cause::schedule, start_ + 300s));
  EXPECT_FALSE(cache_.begin_fetch(Cause::schedule, start_ + 301s));
  EXPECT_FALSE(cache_.begin_fetch(Cause::unknown_key, start_ + 301s));
  cache_.settle(document_, start_ + 302s);
  EXPECT_EQ(cache_.keys(start_ + 302s), first);
}

TEST_F(FetchedIssuerKeys, AreFetchedForUnknownKeysOnceInTenSeconds) {
  EXPECT_TRUE(cache_.begin_fetch(Cause::unknown_key, start_));
  cache_.settle(document_, start_ + 5s);
  EXPECT_FALSE(cache_.begin_fetch(Cause::unknown_key, start_ + 14s));
  EXPECT_TRUE(cache_.begin_fetch(Cause::unknown_key, start_ + 15s));
}

TEST_F(FetchedIssuerKeys, ThatWereDueAnywayStartNoPause) {
  EXPECT_TRUE(cache_.begin_fetch(Cause::unknown_key, start_ + 300s));
  cache_.settle(document_, start_ + 300s);
  EXPECT_TRUE(cache_.begin_fetch(Cause::unknown_key, start_ + 301s));
}

TEST_F(FetchedIssuerKeys, LastADayWhileTheIssuerIsAway) {
  EXPECT_EQ(cache_.settle(Error{"away"}, start_ + 1h), "away");
  EXPECT_FALSE(cache_.begin_fetch(Cause::schedule, start_ + 1h + 9s));
  EXPECT_TRUE(cache_.begin_fetch(Cause::schedule, start_ + 1h + 10s));
  EXPECT_EQ(cache_.settle(Error{"away"}, start_ + 2h), "");
  EXPECT_NE(cache_.settle(std::string("<html>"), start_ + 3h), "");
  EXPECT_NE(cache_.keys(start_ + 24h - 1s), nullptr);
  EXPECT_EQ(cache_.keys(start_ + 24h), nullptr);
}

TEST_F(FetchedIssuerKeys, EndWhenTheIssuerWithdrawsThemAll) {
  EXPECT_FALSE(cache_.keys(start_)->empty());
  EXPECT_NE(cache_.settle(std::string(R"({"keys":[]})"), start_), "");
  EXPECT_TRUE(cache_.keys(start_)->empty());
}

}  // namespace
}  // namespace weir::proxy
