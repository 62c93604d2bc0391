#include "http/http2_frame_scanner.h"

#include <algorithm>

#include <nghttp2/nghttp2.h>

namespace twostep::http {
namespace {

uint32_t read_big_endian(Bytes bytes) {
  uint32_t number = 0;
  for (const uint8_t byte : bytes) number = number << 8 | byte;
  return number;
}

}  // namespace

bool FrameScanner::is_slight(uint8_t type, size_t size) const {
  // A backend may have a window of tiny messages on its way when one client cancels, and serves others too.
  return type != NGHTTP2_DATA || size < (sender_ == Sender::kClient ? 64 : 1);
}

std::optional<FrameScanner::EmptyEnd> FrameScanner::find_empty_end(Bytes input) {
  for (size_t at = 0;;) {
    const size_t skipped = std::min(until_header_, input.size() - at);
    until_header_ -= skipped;
    at += skipped;

    const size_t taken = std::min(kFrameHeaderSize - header_size_, input.size() - at);
    std::ranges::copy(input.subspan(at, taken), header_.begin() + header_size_);
    header_size_ += static_cast<uint8_t>(taken);
    if (header_size_ < kFrameHeaderSize) return std::nullopt;

    header_size_ = 0;
    until_header_ = read_big_endian(Bytes(header_).first(3));
    if (is_slight(header_[3], until_header_)) ++slight_frames_;
    if (taken == kFrameHeaderSize && until_header_ == 0 && header_[3] == NGHTTP2_DATA &&
        header_[4] == NGHTTP2_FLAG_END_STREAM) {
      return EmptyEnd{at, static_cast<int32_t>(read_big_endian(Bytes(header_).last(4)) & INT32_MAX)};
    }
    at += taken;
  }
}

}  // namespace twostep::http
