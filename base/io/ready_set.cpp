#include "base/io/ready_set.hpp"

#include <sys/epoll.h>

#include <array>
#include <cerrno>
#include <span>

#include "base/result.hpp"

namespace weir::io {
namespace {

constexpr std::size_t kEventsInOneTurn = 256;
constexpr std::uint32_t kIrregular = EPOLLRDHUP | EPOLLHUP | EPOLLERR | EPOLLPRI;

}  // namespace

ReadySet::ReadySet() : epoll_(::epoll_create1(EPOLL_CLOEXEC)) {
  if (!epoll_) throw Failure(errno_error("cannot make an event loop").message);
}

void ReadySet::watch(int fd, Readiness& readiness) {
  // By number and not by pointer: while a child process holds a copy of a descriptor that we have
  // closed, its events still come.
  epoll_event event{EPOLLET | EPOLLIN | kIrregular | (readiness.watches_writing ? EPOLLOUT : 0U), {.fd = fd}};
  const auto control = [&](int operation) { return ::epoll_ctl(epoll_.get(), operation, fd, &event) == 0; };
  const bool added = !readiness.registered && control(EPOLL_CTL_ADD);
  if (!added && !((readiness.registered || errno == EEXIST) && control(EPOLL_CTL_MOD))) {
    throw Failure(errno_error("cannot watch a descriptor").message);
  }
  readiness.registered = true;
  const auto index = static_cast<std::size_t>(fd);
  if (index >= by_fd_.size()) by_fd_.resize(index + 1);
  by_fd_[index] = &readiness;
}

void ReadySet::forget(int fd, bool stays_open) {
  by_fd_[static_cast<std::size_t>(fd)] = nullptr;
  if (stays_open) ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
}

void ReadySet::collect(Link& ready) {
  std::array<epoll_event, kEventsInOneTurn> events;
  const int count = ::epoll_wait(epoll_.get(), events.data(), events.size(), 0);
  for (const auto& event : std::span(events).first(count > 0 ? static_cast<std::size_t>(count) : 0)) {
    auto* readiness = by_fd_[static_cast<std::size_t>(event.data.fd)];
    if (readiness == nullptr) continue;
    if ((event.events & kIrregular) != 0) readiness->irregular = true;
    if ((event.events & (EPOLLIN | kIrregular)) != 0) {
      readiness->maybe_readable = true;
      ready.take_all(readiness->readers);
    }
    if ((event.events & (EPOLLOUT | EPOLLHUP | EPOLLERR)) != 0) ready.take_all(readiness->writers);
  }
}

}  // namespace weir::io
