#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "base/shared_count.h"

namespace twostep::overload {

/// How much of one resource all workers hold, and may. Thread-safe.
///
/// The limit can be overdrawn for the moment that it takes to choose who gives way. That is how a newcomer
/// gets in, and gets weighed against those who came before it. Each has a cache line, as every read looks at
/// the one for memory.
class alignas(64) Quota : public SharedCount {
 public:
  size_t limit() const { return limit_.load(std::memory_order_relaxed); }
  void set_limit(size_t limit) { limit_.store(limit, std::memory_order_relaxed); }

  bool overdrawn() const { return get() > limit(); }

  /// Whether the overdraft is used up too, so that nothing more may be taken.
  bool exhausted() const { return get() >= limit() + overdraft_for(limit()); }

  static size_t overdraft_for(size_t limit) { return std::max<size_t>(limit / 32, 4); }

 private:
  std::atomic<size_t> limit_ = SIZE_MAX / 2;
};

}  // namespace twostep::overload
