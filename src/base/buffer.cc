#include "base/buffer.h"

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <new>
#include <utility>
#include <vector>

#include "base/memory_tally.h"

namespace twostep {
namespace {

constexpr size_t kSmallestBlock = 512;
constexpr size_t kLargestBlock = size_t{1} << 31;
constexpr size_t kSpareBytesPerSize = size_t{1} << 20;

/// Spare blocks by power of two. The last one returned is the first lent, while it is still in cache.
class Pool {
 public:
  ~Pool() { clear(); }

  void clear() {
    for (auto& blocks : spare_) {
      for (uint8_t* block : std::exchange(blocks, {})) delete[] block;
    }
  }

  uint8_t* take(size_t capacity) {
    memory_tally.buffers += capacity;
    auto& blocks = spare_[std::countr_zero(capacity)];
    if (blocks.empty()) return new uint8_t[capacity];
    uint8_t* block = blocks.back();
    blocks.pop_back();
    ASAN_UNPOISON_MEMORY_REGION(block, capacity);
    return block;
  }

  void give(uint8_t* block, size_t capacity) {
    memory_tally.buffers -= capacity;
    auto& blocks = spare_[std::countr_zero(capacity)];
    if ((blocks.size() + 1) * capacity > kSpareBytesPerSize) {
      memory_tally.freed += capacity;
      delete[] block;
      return;
    }
    ASAN_POISON_MEMORY_REGION(block, capacity);
    blocks.push_back(block);
  }

 private:
  std::array<std::vector<uint8_t*>, 32> spare_;
};

thread_local Pool pool;

size_t block_size_for(size_t bytes) {
  if (bytes > kLargestBlock) std::abort();  // Backpressure keeps every buffer far below this.
  return std::bit_ceil(std::max(bytes, kSmallestBlock));
}

}  // namespace

void Buffer::free_spare_blocks() { pool.clear(); }

void Buffer::shrink() {
  if (!empty() && block_size_for(size()) * 4 <= capacity_) move_to_block(block_size_for(size()));
}

void Buffer::swap(Buffer& other) noexcept {
  std::swap(block_, other.block_);
  std::swap(capacity_, other.capacity_);
  std::swap(begin_, other.begin_);
  std::swap(end_, other.end_);
}

void Buffer::make_room(size_t count) {
  // Sliding is only worth it when it frees more than it copies; otherwise appends turn quadratic.
  if (size() + count <= capacity_ && size() <= begin_) {
    std::memmove(block_, block_ + begin_, size());
    end_ -= std::exchange(begin_, 0);
  } else {
    move_to_block(block_size_for(size() + std::max(count, size() / 2)));
  }
}

void Buffer::move_to_block(size_t capacity) {
  uint8_t* block = pool.take(capacity);
  const auto queued = static_cast<uint32_t>(size());
  if (queued != 0) std::memcpy(block, block_ + begin_, queued);
  clear();
  block_ = block;
  capacity_ = static_cast<uint32_t>(capacity);
  end_ = queued;
}

void Buffer::release() {
  pool.give(std::exchange(block_, nullptr), capacity_);
  capacity_ = begin_ = end_ = 0;
}

}  // namespace twostep
