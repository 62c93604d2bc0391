#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "base/bytes.h"
#include "http/message.h"

namespace twostep::http {

inline constexpr size_t kFrameHeaderSize = 9;

/// Follows the frame boundaries in a peer's bytes (RFC 9113 §4.1), to see what nghttp2 would not show in
/// time, or at all.
class FrameScanner {
 public:
  struct EmptyEnd {
    size_t offset = 0;
    int32_t stream = 0;
  };

  explicit FrameScanner(Sender sender)
      : sender_(sender), until_header_(sender == Sender::kClient ? kPrefaceSize : 0) {}

  /// Reads `input` through the first empty DATA frame that ends a stream, or to its end. The next call takes
  /// the bytes after that. A frame that is split between two inputs is not reported.
  std::optional<EmptyEnd> find_empty_end(Bytes input);

  /// Whether a frame is cheap to flood with: any but DATA of some length.
  bool is_slight(uint8_t type, size_t size) const;

  /// How many slight frames have begun so far.
  uint64_t slight_frames() const { return slight_frames_; }

 private:
  static constexpr uint32_t kPrefaceSize = 24;

  Sender sender_;
  size_t until_header_;
  uint64_t slight_frames_ = 0;
  std::array<uint8_t, kFrameHeaderSize> header_{};
  uint8_t header_size_ = 0;
};

}  // namespace twostep::http
