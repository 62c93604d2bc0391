#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "base/bytes.h"

namespace twostep::http {

inline constexpr size_t kFrameHeaderSize = 9;

/// Follows the frame boundaries in a client's bytes (RFC 9113 §4.1), to find the empty DATA frames that end
/// streams before nghttp2 acts on them. One that is split between two inputs is not reported.
class FrameScanner {
 public:
  struct EmptyEnd {
    size_t offset = 0;
    int32_t stream = 0;
  };

  /// Reads `input` through the first such frame, or to its end. The next call takes the bytes after that.
  std::optional<EmptyEnd> find_empty_end(Bytes input);

 private:
  static constexpr uint32_t kPrefaceSize = 24;

  size_t until_header_ = kPrefaceSize;
  std::array<uint8_t, kFrameHeaderSize> header_{};
  uint8_t header_size_ = 0;
};

}  // namespace twostep::http
