#include "launcher/process/box.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>

#include "base/kernel.hpp"
#include "launcher/process/handover.hpp"
#include "netns-setup/netlink.hpp"

namespace weir::launcher {
namespace {

using Kind = BoxMessage::Kind;

// After this long the first process is killed in its turn, and the kernel does the rest.
constexpr int kFinishTimeoutMs = 2000;

Fd take(BoxMessage& message, std::size_t index) {
  return index < message.descriptors.size() ? std::move(message.descriptors[index]) : Fd();
}

}  // namespace

Box::Box(InitProcess init, Blueprint blueprint)
    : init_(std::move(init)), init_io_(open_at(AT_FDCWD, fmt::format("/proc/{}/io", init_.pid()), O_RDONLY)) {
  BoxMessage channels{Kind::channels};
  for (auto* channel : {&command_, &sockets_}) {
    auto [outside, inside] = sandbox::socket_pair();
    *channel = BoxChannel(std::move(outside));
    channels.descriptors.push_back(std::move(inside));
  }
  // If the box has failed, these and later messages go nowhere, and expect() gives its reason.
  init_.channel().send(channels);
  init_.channel().send(to_message(std::move(blueprint)));
}

netns::SealedNetwork Box::send_provisions(std::vector<PlacedFile> files,
                                          const Environment& environment) const {
  BoxMessage content{Kind::content};
  for (auto& file : files) {
    if (file.content.size() > sandbox::ReceiveLimits().text)
      throw Failure(file.path + ", for the box, is larger than 64 MiB");
    // The bundle of CAs is large, and goes to several places.
    if (file.content != content.text) {
      content.text = std::move(file.content);
      init().send(content);
    }
    init().send({Kind::file, file.is_executable ? 1 : 0, file.path});
  }
  BoxMessage variables{Kind::environment};
  for (const auto& [name, value] : environment)
    variables.text += fmt::format("{}={}", name, value.c_str()) + '\0';
  init().send(variables);
  return receive_network(init());
}

Box::Inside Box::await_confinement() {
  Inside inside{.init_io = std::move(init_io_)};
  auto denials = expect(init(), Kind::denial_file);
  inside.denial_file = take(denials, 0);
  auto ready = expect(init(), Kind::ready);
  inside.root = take(ready, 0);
  inside.proc = take(ready, 1);
  inside.terminal = take(ready, 2);
  auto confined = expect(command_, Kind::confined);
  inside.listener = take(confined, 0);
  return inside;
}

void Box::go() const {
  command_.send({Kind::go});
}

rusage Box::finish() {
  init().send({Kind::finish});
  pollfd answer{init().fd(), POLLIN};
  while (::poll(&answer, 1, kFinishTimeoutMs) > 0) {
    const auto message = init().receive();
    if (!message) break;
    if (message->kind == Kind::finished) return netns::plain_at<rusage>(message->text).value_or(rusage{});
  }
  init_.kill();
  return {};
}

std::optional<int> Box::exec_error() const {
  const auto message = command_.receive();
  if (message && message->kind == Kind::failed) throw Failure(message->text);
  return message ? std::optional(message->number) : std::nullopt;
}

}  // namespace weir::launcher
