#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/time.h"

// How flags, numbers, durations, sizes and fixed words are written.
namespace twostep::config {

// In the order of their enumerators.
inline constexpr std::array<std::string_view, 3> kModeNames = {"http", "tcp", "redirect"};
inline constexpr std::array<std::string_view, 2> kProtocolNames = {"http1", "http2"};
inline constexpr std::array<std::string_view, 3> kProxyProtocolNames = {"off", "v1", "v2"};
inline constexpr std::array<std::string_view, 2> kHealthTypeNames = {"http", "tcp"};
inline constexpr std::array<std::string_view, 4> kLevelNames = {"debug", "info", "warning", "error"};
inline constexpr std::array<std::string_view, 2> kFormatNames = {"text", "json"};
inline constexpr std::array<std::string_view, 2> kEngineNames = {"native", "boringssl"};

/// true, on or yes; false, off or no.
Result<bool> parse_flag(std::string_view text);

/// Parses a whole number from `min` to `max`.
struct Count {
  uint64_t min = 1;
  uint64_t max = UINT32_MAX;

  Result<uint64_t> operator()(std::string_view text) const;
};

/// Parses a number of bytes from `min` to `max`, such as "4096", "64KiB" or "1.5GB".
struct Size {
  uint64_t min = 0;
  uint64_t max = uint64_t{1} << 50;

  Result<uint64_t> operator()(std::string_view text) const;
};

/// Parses a duration from `min` to `max`, such as "500ms", "1.5s" or "1h30m".
struct Time {
  Duration min = std::chrono::milliseconds(1);
  Duration max = std::chrono::days(365);

  Result<Duration> operator()(std::string_view text) const;
};

/// These use the largest unit that loses nothing.
std::string format_size(uint64_t bytes);
std::string format_duration(Duration duration);

}  // namespace twostep::config
