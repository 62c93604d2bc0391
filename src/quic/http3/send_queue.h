#pragma once

#include <vector>

#include "base/buffer.h"

namespace twostep::quic {

/// A stream's outgoing body. Bytes stay where they are until they are acknowledged, since a lost packet is
/// made again from them.
class SendQueue {
 public:
  static constexpr size_t kBlockSize = 32 << 10;

  void append(Bytes data);

  /// The next of the bytes that have not been taken, which is empty if there are none.
  Bytes take();

  /// Drops the first `count` of the bytes that were taken.
  void acknowledge(size_t count);

  size_t untaken() const { return untaken_; }
  size_t held_bytes() const { return held_bytes_; }

 private:
  std::vector<Buffer> blocks_;  // None is ever asked to grow.
  size_t taking_block_ = 0;
  size_t taken_of_block_ = 0;
  size_t acknowledged_of_first_ = 0;
  size_t untaken_ = 0;
  size_t held_bytes_ = 0;
};

}  // namespace twostep::quic
