#include "tests/e2e/route/fixture.hpp"

#include "base/result.hpp"

namespace weir::lab {

DoorTest::DoorTest() {
  for (const auto& place : {kSite, kSite6, kOther, kIntranet, kNearby}) dns_.add(place.host, place.address);
}

void DoorTest::start(std::string_view network, const Words& flags, const Launch& launch) {
  gate_.emplace(GetParam(), policy(network), flags, launch);
}

Json DoorTest::record(Fields fields) {
  fields.emplace_back("via", to_string(GetParam()));
  return log().await(fields);
}

Json DoorTest::expect_served(const Place& place) {
  SCOPED_TRACE(place.authority());
  const HttpOrigin origin(place.endpoint());
  log().skip_to_end();
  const auto answer = gate().fetch(place);
  EXPECT_EQ(answer.body, HttpOrigin::kGreeting) << answer << log().text();
  EXPECT_EQ(origin.requests().size(), 1U);
  // The `end` of an earlier connection may have come late, and so first.
  for (const auto& found :
       log().all({{"port", std::to_string(place.port)}, {"via", to_string(GetParam())}})) {
    if (found.has("decision")) return found;
  }
  throw Failure("no decision is on record:\n" + log().text());
}

Json DoorTest::expect_denied(const Place& place, const std::string& reason) {
  SCOPED_TRACE(place.authority() + " should be " + reason);
  const HttpOrigin origin(place.endpoint());
  log().skip_to_end();
  const auto answer = gate().fetch(place);
  if (GetParam() == Door::socks) {
    EXPECT_NE(answer.socks_error, 0) << answer;
  } else {
    EXPECT_EQ(answer.status, reason == "bad-request" ? 400 : 403) << answer;
    EXPECT_EQ(answer.header("Weir-Reason"), reason);
  }
  auto denial = record({{"decision", "deny"}});
  EXPECT_EQ(denial["reason"], reason) << denial;
  EXPECT_EQ(origin.connections(), 0);

  Connection direct(place.endpoint());
  EXPECT_EQ(round_trip(direct, request("GET /", place.host)).body, HttpOrigin::kGreeting);
  return denial;
}

}  // namespace weir::lab
