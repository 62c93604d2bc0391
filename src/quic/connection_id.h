#pragma once

#include <algorithm>
#include <array>

#include "base/bytes.h"

namespace twostep::quic {

/// RFC 9000 §5.1.
class ConnectionId {
 public:
  static constexpr size_t kLongest = 20;

  /// Those that twostep issues begin with four bytes that name a worker. The rest is random.
  static constexpr size_t kIssuedSize = 12;

  ConnectionId() = default;

  /// `bytes` is at most `kLongest`.
  explicit ConnectionId(Bytes bytes) : size_(static_cast<uint8_t>(bytes.size())) {
    std::ranges::copy(bytes, MutableBytes(bytes_).first(bytes.size()).begin());
  }

  Bytes bytes() const { return Bytes(bytes_).first(size_); }

  bool operator==(const ConnectionId&) const = default;

 private:
  std::array<uint8_t, kLongest> bytes_{};
  uint8_t size_ = 0;
};

/// Keyed at random, because a client chooses a connection's first ID.
class ConnectionIdHash {
 public:
  ConnectionIdHash();

  size_t operator()(const ConnectionId& id) const;

 private:
  std::array<uint64_t, 2> key_{};
};

}  // namespace twostep::quic
