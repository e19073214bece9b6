#include "launcher/process/channel.hpp"

#include <gtest/gtest.h>

#include "base/result.hpp"

namespace weir::launcher {
namespace {

TEST(BoxChannel, RefusesAMessagePastItsBound) {
  constexpr std::size_t kBound = 64 << 20;
  auto [supervisor, box] = Channel::pair();
  ASSERT_TRUE(supervisor.send({.kind = Message::Kind::variable, .text = "A=b"}));
  EXPECT_EQ(box.expect(Message::Kind::variable).text, "A=b");

  // With no reader left, a message that is not refused fails rather than waits.
  box.close();
  Message message{.kind = Message::Kind::file, .text = std::string(kBound, 'x')};
  EXPECT_FALSE(supervisor.send(message));
  message.text += 'x';
  EXPECT_THROW(supervisor.send(message), Failure);
}

}  // namespace
}  // namespace weir::launcher
