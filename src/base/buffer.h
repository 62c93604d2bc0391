#pragma once

#include <cassert>
#include <cstring>
#include <string_view>
#include <utility>

#include "base/bytes.h"

namespace twostep {

/// A contiguous queue of bytes. Its storage is borrowed from the thread's pool and goes back as soon
/// as the queue is empty, so an idle connection holds none and a busy one allocates nothing.
class Buffer {
 public:
  Buffer() = default;
  ~Buffer() { clear(); }
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    Buffer(std::move(other)).swap(*this);
    return *this;
  }

  bool empty() const { return begin_ == end_; }
  size_t size() const { return end_ - begin_; }

  /// The storage that it holds, which is part of the thread's `memory_tally`.
  size_t capacity() const { return capacity_; }

  /// The queued bytes, valid until the next change to the buffer.
  Bytes bytes() const { return {block_ + begin_, size()}; }
  MutableBytes bytes() { return {block_ + begin_, size()}; }

  /// Returns at least `count` bytes of room after the queued bytes. Follow it with `commit`.
  MutableBytes reserve(size_t count) {
    if (capacity_ - end_ < count) make_room(count);
    return {block_ + end_, capacity_ - end_};
  }

  /// Queues the first `count` bytes of the reserved room.
  void commit(size_t count) {
    assert(count <= capacity_ - end_);
    end_ += static_cast<uint32_t>(count);
    if (empty()) clear();
  }

  // Heads are written in many short constant pieces, whose copies then compile to a move or two.
  [[gnu::always_inline]] void append(Bytes more) {
    if (more.empty()) return;
    std::memcpy(reserve(more.size()).data(), more.data(), more.size());
    commit(more.size());
  }
  [[gnu::always_inline]] void append(std::string_view text) { append(as_bytes(text)); }

  /// Drops the first `count` queued bytes.
  void consume(size_t count) {
    assert(count <= size());
    begin_ += static_cast<uint32_t>(count);
    if (empty()) clear();
  }

  void clear() {
    if (block_ != nullptr) release();
  }

  /// Moves a few leftover bytes out of a large block, for a buffer that may now wait a long time.
  void shrink();

  /// Empties this thread's pool. Scattered over the heap, its blocks would keep many pages in use.
  static void free_spare_blocks();

 private:
  void swap(Buffer& other) noexcept;
  void make_room(size_t count);
  void move_to_block(size_t capacity);
  void release();

  uint8_t* block_ = nullptr;
  uint32_t capacity_ = 0;
  uint32_t begin_ = 0;
  uint32_t end_ = 0;
};

}  // namespace twostep
