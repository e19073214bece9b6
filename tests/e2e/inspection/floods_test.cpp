// HTTP/2 clients that ask for more than the stated limits.
#include <algorithm>
#include <deque>

#include "base/text.hpp"
#include "tests/e2e/inspection/fixture.hpp"
#include "tests/e2e/inspection/http2_client.hpp"
#include "tests/lab/gate_process.hpp"

namespace weir::lab {
namespace {

constexpr int kMaxConcurrentStreams = 3;
constexpr int kInitialWindowSize = 4;
constexpr int kMaxHeaderListSize = 6;
constexpr std::uint32_t kCancel = 8;

// After each flood, the gate has not grown by much and still serves another client.
class Floods : public Inspection {
 protected:
  void SetUp() override {
    start();
    client_.emplace(open(kApi, "h2"));
    ASSERT_EQ(client_->get(head("GET /")).status(), "200");
    peak_before_ = memory_kib(gate_of(gate().process()), "VmHWM");
  }
  void TearDown() override {
    constexpr long kRoomKib = 96 << 10;  // most of it for what ASan keeps of freed memory
    EXPECT_LT(memory_kib(gate_of(gate().process()), "VmHWM") - peak_before_, kRoomKib);
    EXPECT_EQ(ask(kApi, "GET /").status, 200);
  }

  static Fields head(std::string_view line, const Fields& more = {}) {
    return Http2Client::head(line, kApi.host, more);
  }
  // Sends what `next` gives, in batches, until the gate hangs up. Returns how many it took.
  int flood(int most, const std::function<std::string()>& next) {
    int sent = 0;
    for (bool open = true; open && sent < most;) {
      std::string batch;
      for (int i = 0; i < 50; ++i, ++sent) batch += next();
      open = client_->send(batch) && client_->catch_up();
    }
    return sent;
  }
  std::ptrdiff_t origin_saw(std::string_view line) const {
    const auto output = origin_.so_far().out;
    return std::ranges::count(split(output, '\n'), line);
  }

  Process origin_ = node_origin("h2");
  std::optional<Http2Client> client_;

 private:
  long peak_before_ = 0;
};

TEST_F(Floods, StreamsPastTheStatedLimitAreRefused) {
  const auto limit = client_->setting(kMaxConcurrentStreams);
  EXPECT_LE(limit, 256U);
  const auto block = Http2Client::encode(head("GET /silent"));
  const auto another = [&] { return Http2Client::head_frames(client_->next_stream(), block); };
  for (std::uint32_t i = 0; i < limit; ++i) client_->send(another());
  EXPECT_TRUE(eventually([&] { return origin_saw("GET /silent") == limit; })) << origin_saw("GET /silent");
  flood(2000, another);
  ask(kApi, "GET /");
  EXPECT_EQ(origin_saw("GET /silent"), limit);
}

TEST_F(Floods, RapidResetsEndTheConnection) {
  const auto block = Http2Client::encode(head("GET /silent"));
  const auto sent = flood(5000, [&] {
    const auto stream = client_->next_stream();
    return Http2Client::head_frames(stream, block) +
           Http2Client::frame(Http2Client::kReset, 0, stream, big_endian(kCancel, 4));
  });
  EXPECT_LE(sent, 1000);
}

TEST_F(Floods, ResetsThatTheClientProvokesEndTheConnectionToo) {
  const auto block = Http2Client::encode(head("POST /silent"));
  const auto sent = flood(5000, [&] {
    const auto stream = client_->next_stream();
    return Http2Client::head_frames(stream, block, false) +
           Http2Client::frame(Http2Client::kWindowUpdate, 0, stream, big_endian(0x7fffffff, 4));
  });
  EXPECT_LE(sent, 1000);
}

TEST_F(Floods, AHeadThatNeverEndsEndsTheConnection) {
  for (const auto& filler : {std::string(), Http2Client::encode({{"x-filler", std::string(1000, 'f')}})}) {
    Http2Client client(open(kApi, "h2"));
    auto frames =
        Http2Client::frame(Http2Client::kHeaders, 0, 1, Http2Client::encode(head("GET /endless-head")));
    for (int i = 0; i < 1000; ++i) frames += Http2Client::frame(Http2Client::kContinuation, 0, 1, filler);
    client.send(frames);
    EXPECT_NE(client.await(1).status(), "200");
    EXPECT_FALSE(client.catch_up());
  }
  EXPECT_EQ(origin_saw("GET /endless-head"), 0);
}

TEST_F(Floods, AHeaderListOverTheStatedSizeIsRefusedHoweverSmallOnTheWire) {
  const auto limit = client_->setting(kMaxHeaderListSize);
  EXPECT_EQ(limit, 65536U);
  EXPECT_EQ(client_->get(head("GET /", {{"x-big", std::string(12'000, 'b')}})).status(), "200");
  const Fields too_many(limit / 8000 + 1, {"x-big", std::string(8000, 'b')});
  EXPECT_EQ(client_->get(head("GET /oversized", too_many)).status(), "431");

  // One field goes into the dynamic table; each further byte then stands for all of it: 150 MB.
  auto indexed = Http2Client::encode({{"x-bomb", std::string(3000, 'b')}});
  indexed[0] = '\x40';
  const auto stream = client_->next_stream();
  client_->send(Http2Client::head_frames(
      stream, Http2Client::encode(head("GET /oversized")) + indexed + std::string(50'000, '\xbe')));
  EXPECT_NE(client_->await(stream).status(), "200");
  EXPECT_EQ(origin_saw("GET /oversized"), 0);
}

TEST_F(Floods, UnreadStreamsHaveOneLimitOverAllOfAClientsConnections) {
  const Fields shed = {{"event", "request"}, {"reason", "overloaded"}, {"host", kApi.host}};
  const auto leave_unread = [&](Http2Client& client, int count) {
    client.send(Http2Client::frame(Http2Client::kSettings, 0, 0,
                                   big_endian(kInitialWindowSize, 2) + big_endian(0, 4)));
    for (int i = 0; i < count; ++i) client.start(head("GET /"));
  };
  Http2Client first(open(kApi, "h2")), second(open(kApi, "h2"));
  leave_unread(first, 100);
  leave_unread(second, 7);
  const auto resets = [](Http2Client& client) {
    client.catch_up();
    return std::ranges::count_if(client.streams(), [](const auto& one) { return one.second.was_reset; });
  };
  EXPECT_TRUE(eventually([&] { return resets(first) + resets(second) == 7; }));
  log().await(shed);

  // Those that were kept still arrive whole.
  std::ptrdiff_t whole = 0;
  for (const auto& [client, count] : {std::pair(&first, 100U), std::pair(&second, 7U)}) {
    client->send(Http2Client::frame(Http2Client::kSettings, 0, 0,
                                    big_endian(kInitialWindowSize, 2) + big_endian(100, 4)));
    for (std::uint32_t i = 0; i < count; ++i) whole += client->await(2 * i + 1).body == "hello" ? 1 : 0;
  }
  EXPECT_EQ(whole, 100);
}

TEST_F(Floods, OpenStreamsHaveOneLimitOverAllOfAClientsConnections) {
  {
    std::deque<Http2Client> clients;
    for (int i = 0; i < 300; ++i) {
      if (i % 100 == 0) clients.emplace_back(open(kApi, "h2"));
      clients.back().start(head("GET /silent"));
    }
    ASSERT_TRUE(eventually([&] { return origin_saw("GET /silent") == 300; }));
    EXPECT_EQ(client_->get(head("GET /")).status(), "503");
    log().await({{"event", "request"}, {"reason", "overloaded"}});

    auto& deaf = clients.emplace_back(open(kApi, "h2"));
    deaf.send(Http2Client::frame(Http2Client::kSettings, 0, 0,
                                 big_endian(kInitialWindowSize, 2) + big_endian(0, 4)));
    for (int i = 0; i < 100; ++i) deaf.start(head("GET /"));
    // A request that overtook the last of those would take its place, and leave it free when it ended.
    ASSERT_TRUE(deaf.catch_up());
    EXPECT_TRUE(client_->get(head("GET /")).was_reset);
  }
  EXPECT_TRUE(eventually([&] { return client_->get(head("GET /")).status() == "200"; }));
}

TEST_F(Floods, UploadsThatTheOriginDoesNotReadCountAsUnreadStreams) {
  const Fields shed = {{"event", "request"}, {"reason", "overloaded"}};
  std::deque<Http2Client> clients;
  for (int i = 0; i < 110; ++i) {
    if (i % 55 == 0) clients.emplace_back(open(kApi, "h2"));
    auto& client = clients.back();
    const auto stream = client.start(head("POST /silent"), false);
    // The gate passes the first frames on, and has to keep those that the origin's window then has no room
    // for.
    for (int piece = 0; piece < 2; ++piece) {
      for (int frame = 0; frame < 8; ++frame)
        client.send(Http2Client::frame(Http2Client::kData, 0, stream, std::string(16384, 'd')));
      if (piece > 0) continue;
      // Past the limit, a stream may be reset before the origin has seen it.
      ASSERT_TRUE(eventually(
          [&] { return origin_saw("POST /silent") == i + 1 || (i >= 100 && !log().all(shed).empty()); }));
    }
  }
  log().await(shed);
}

TEST_F(Floods, DataPastTheWindowIsRefusedRatherThanKept) {
  const auto stream = client_->start(head("POST /silent"), false);
  const auto data = Http2Client::frame(Http2Client::kData, 0, stream, std::string(16384, 'd'));
  const auto frames = 32 * client_->setting(kInitialWindowSize) / 16384;
  for (std::uint32_t i = 0; i < frames && client_->send(data); ++i) continue;
  EXPECT_TRUE(client_->await(stream).was_reset || !client_->catch_up());
}

TEST_F(Floods, FramesThatWaitForAClientThatDoesNotReadEndTheConnection) {
  std::string pings;
  for (int i = 0; i < 10'000; ++i) pings += Http2Client::frame(Http2Client::kPing, 0, 0, "12345678");
  EXPECT_TRUE(eventually([&] { return !client_->send(pings); }));
}

}  // namespace
}  // namespace weir::lab
