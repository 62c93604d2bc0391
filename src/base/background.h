#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "base/result.h"

namespace twostep {

/// Starts a thread that takes no signals.
Result<std::thread> start_thread(std::function<void()> body);

/// A few threads for work that blocks, such as reading files and resolving names. Thread-safe.
/// Threads start on first use and take no signals. Destruction drops the jobs that have not begun,
/// and waits for those that have.
class Background {
 public:
  Background(size_t threads, size_t queue_limit) : thread_limit_(threads), queue_limit_(queue_limit) {}
  ~Background();

  /// False if the queue is full or no thread can be had; the job is then dropped.
  [[nodiscard]] bool submit(std::function<void()> job);

 private:
  /// Waits for a job. An empty one means that the thread should end.
  std::function<void()> next_job();

  const size_t thread_limit_;
  const size_t queue_limit_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> jobs_;
  std::vector<std::thread> threads_;
  size_t idle_threads_ = 0;
  bool stopping_ = false;
};

}  // namespace twostep
