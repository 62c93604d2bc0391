#include "base/background.h"

#include <pthread.h>

#include <csignal>
#include <system_error>

namespace twostep {

Result<std::thread> start_thread(std::function<void()> body) {
  // The mask is inherited, which leaves no moment in which the new thread could take a signal.
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  // A fault that is blocked kills the process before a sanitizer can report it.
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&all, fault);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  Result<std::thread> thread;
  try {
    thread.emplace(std::move(body));
  } catch (const std::system_error& error) {
    thread =
        fail("cannot start a thread: {}; raise the limit on processes or memory", error.code().message());
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return thread;
}

Background::~Background() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

bool Background::submit(std::function<void()> job) {
  const std::lock_guard lock(mutex_);
  if (stopping_ || jobs_.size() >= queue_limit_) return false;
  if (jobs_.size() >= idle_threads_ && threads_.size() < thread_limit_) {
    auto thread = start_thread([this] {
      while (const std::function<void()> next = next_job()) next();
    });
    if (thread) threads_.push_back(std::move(*thread));
    if (threads_.empty()) return false;
  }
  jobs_.push_back(std::move(job));
  wake_.notify_one();
  return true;
}

std::function<void()> Background::next_job() {
  std::unique_lock lock(mutex_);
  ++idle_threads_;
  wake_.wait(lock, [this] { return stopping_ || !jobs_.empty(); });
  --idle_threads_;
  if (stopping_) return nullptr;
  std::function<void()> job = std::move(jobs_.front());
  jobs_.pop_front();
  return job;
}

}  // namespace twostep
