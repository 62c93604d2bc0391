#pragma once

#include <cstddef>
#include <cstdint>

// How much one stream of HTTP/2 or HTTP/3 may hold.
namespace twostep::http {

/// Every stream may have this much unread. A few that are read briskly get the wide window, which fills a
/// long path. That bounds a connection's memory without slowing a lone upload.
inline constexpr int32_t kStreamWindow = 256 << 10;
inline constexpr int32_t kWideStreamWindow = 4 << 20;
inline constexpr uint8_t kMostWideStreams = 4;

/// What a stream may queue beyond what it can send, so that it has data ready when a window opens.
inline constexpr size_t kReadAhead = 32 << 10;

}  // namespace twostep::http
