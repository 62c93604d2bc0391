#include "net/libevent_memory.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory_resource>
#include <new>

#include <event2/event.h>

namespace twostep::net {
namespace {

/// Stands before each allocation, since a pool must be told the size of what it takes back.
struct alignas(std::max_align_t) Prefix {
  size_t size;
};

constexpr size_t kLargestPooled = 64;

std::pmr::memory_resource& resource_for(size_t size) {
  static auto* const pool = new std::pmr::synchronized_pool_resource;  // Threads may outlast statics.
  return size <= kLargestPooled ? *pool : *std::pmr::new_delete_resource();
}

/// In whole prefixes, because GCC 12's pools misalign other sizes.
size_t block_size(size_t size) { return (size + 2 * sizeof(Prefix) - 1) / sizeof(Prefix) * sizeof(Prefix); }

Prefix* prefix_of(void* memory) { return static_cast<Prefix*>(memory) - 1; }

void* allocate(size_t size) noexcept {
  if (size > PTRDIFF_MAX) return nullptr;
  try {
    return new (resource_for(size).allocate(block_size(size))) Prefix{size} + 1;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

void deallocate(void* memory) {
  if (memory == nullptr) return;
  Prefix* prefix = prefix_of(memory);
  resource_for(prefix->size).deallocate(prefix, block_size(prefix->size));
}

void* reallocate(void* old, size_t size) {
  void* memory = allocate(size);
  if (memory == nullptr || old == nullptr) return memory;
  std::memcpy(memory, old, std::min(size, prefix_of(old)->size));
  deallocate(old);
  return memory;
}

}  // namespace

void set_libevent_memory_apart() { event_set_mem_functions(allocate, reallocate, deallocate); }

}  // namespace twostep::net
