#pragma once

#include <cstddef>

namespace twostep {

/// The memory that one thread holds for its peers.
struct MemoryTally {
  size_t buffers = 0;    // The blocks that `Buffer`s have borrowed.
  size_t estimates = 0;  // All `MemoryEstimate`s.
  size_t freed = 0;      // All the blocks that have ever gone back to malloc.

  size_t total() const { return buffers + estimates; }
};

inline constinit thread_local MemoryTally memory_tally;

/// Adds memory that is in no buffer, such as a library's, to the thread's tally for as long as it lasts.
class MemoryEstimate {
 public:
  explicit MemoryEstimate(size_t bytes = 0) { set(bytes); }
  ~MemoryEstimate() { set(0); }
  MemoryEstimate(const MemoryEstimate&) = delete;
  MemoryEstimate& operator=(const MemoryEstimate&) = delete;

  size_t bytes() const { return bytes_; }

  void set(size_t bytes) {
    memory_tally.estimates += bytes - bytes_;
    bytes_ = bytes;
  }

 private:
  size_t bytes_ = 0;
};

}  // namespace twostep
