#pragma once

#include <pthread.h>

#include <csignal>
#include <functional>
#include <thread>

namespace weir {

// A thread with every signal blocked. Signals are the main thread's; and a blocked SIGPIPE, which
// splice(2) raises, need not be ignored, which a child would inherit.
inline std::thread start_thread(std::function<void()> work) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, &before);
  std::thread thread(std::move(work));
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return thread;
}

}  // namespace weir
