#pragma once

#include <cstddef>
#include <functional>

namespace twostep {

/// A few threads for work that blocks, such as reading files and resolving names. Thread-safe.
/// Threads start on first use and take no signals. Destruction drops the jobs that have not begun.
class Background {
 public:
  Background(size_t threads, size_t queue_limit);
  ~Background();

  /// False if the queue is full; the job is then dropped.
  [[nodiscard]] bool submit(std::function<void()> job);
};

}  // namespace twostep
