#pragma once

#include <malloc.h>

#include <cstdlib>

#include "base/memory_tally.h"

namespace twostep::quic {

/// Adds what ngtcp2 or nghttp3 allocates to an estimate. A peer can make them hold far more than is usual,
/// with gaps in its streams or by withholding acknowledgements.
class CountingAllocator {
 public:
  /// `ngtcp2_mem` or `nghttp3_mem`, which are alike. `estimate` must outlive what is allocated.
  template <typename Table>
  static Table table(MemoryEstimate& estimate) {
    return {&estimate, allocate, release, allocate_zeroed, reallocate};
  }

 private:
  static void* recount(void* estimate, size_t before, void* block) {
    auto& counted = *static_cast<MemoryEstimate*>(estimate);
    counted.set(counted.bytes() - before + malloc_usable_size(block));
    return block;
  }

  static void* allocate(size_t size, void* estimate) { return recount(estimate, 0, std::malloc(size)); }

  static void* allocate_zeroed(size_t count, size_t size, void* estimate) {
    return recount(estimate, 0, std::calloc(count, size));
  }

  static void* reallocate(void* block, size_t size, void* estimate) {
    const size_t before = malloc_usable_size(block);
    void* moved = std::realloc(block, size);
    return moved == nullptr ? nullptr : recount(estimate, before, moved);
  }

  static void release(void* block, void* estimate) {
    recount(estimate, malloc_usable_size(block), nullptr);
    std::free(block);
  }
};

}  // namespace twostep::quic
