#include "base/io/ready_set.hpp"

#include <sys/epoll.h>

#include <array>
#include <cerrno>
#include <span>
#include <utility>

#include "base/result.hpp"

namespace weir::io {
namespace {

constexpr std::size_t kEventsInOneTurn = 256;
constexpr std::uint32_t kIrregular = EPOLLRDHUP | EPOLLHUP | EPOLLERR | EPOLLPRI;

}  // namespace

ReadySet::ReadySet() : epoll_(::epoll_create1(EPOLL_CLOEXEC)) {
  if (!epoll_) throw Failure(errno_error("cannot make an event loop").message);
}

void ReadySet::watch(int fd, Readiness& readiness, Watch how) {
  // By number and not by pointer: while a child process holds a copy of a descriptor that we have
  // closed, its events still come.
  epoll_event event{EPOLLIN | kIrregular, {.fd = fd}};
  if (how != Watch::level) event.events |= EPOLLET;
  if (how == Watch::edges_and_room) event.events |= EPOLLOUT;
  const bool registered = readiness.watch != Watch::none;
  const auto control = [&](int operation) { return ::epoll_ctl(epoll_.get(), operation, fd, &event) == 0; };
  const bool added = !registered && control(EPOLL_CTL_ADD);
  if (!added && !((registered || errno == EEXIST) && control(EPOLL_CTL_MOD))) {
    throw Failure(errno_error("cannot watch a descriptor").message);
  }
  readiness.watch = how;
  const auto index = static_cast<std::size_t>(fd);
  if (index >= by_fd_.size()) by_fd_.resize(index + 1);
  by_fd_[index] = &readiness;
}

void ReadySet::forget(int fd, bool stays_open) {
  const auto* readiness = std::exchange(by_fd_[static_cast<std::size_t>(fd)], nullptr);
  // A child's copy of a closed descriptor would keep a level up for good.
  if (stays_open || readiness->watch == Watch::level) ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
}

void ReadySet::collect(Link& ready, int milliseconds) {
  std::array<epoll_event, kEventsInOneTurn> events;
  const int count = ::epoll_wait(epoll_.get(), events.data(), events.size(), milliseconds);
  for (const auto& event : std::span(events).first(count > 0 ? static_cast<std::size_t>(count) : 0)) {
    auto* readiness = by_fd_[static_cast<std::size_t>(event.data.fd)];
    if (readiness == nullptr) continue;
    if ((event.events & kIrregular) != 0) readiness->irregular = true;
    // Nobody may lower this level, and the loop would spin.
    if (readiness->watch == Watch::level && (readiness->irregular || readiness->readers.alone()))
      watch(event.data.fd, *readiness, Watch::edges);
    if ((event.events & (EPOLLIN | kIrregular)) != 0) {
      readiness->maybe_readable = true;
      ready.take_all(readiness->readers);
    }
    if ((event.events & (EPOLLOUT | EPOLLHUP | EPOLLERR)) != 0) ready.take_all(readiness->writers);
  }
}

}  // namespace weir::io
