#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace twostep::compression {

/// A content coding (RFC 9110 §8.4.1).
enum class Coding : uint8_t { kZstd, kBrotli, kGzip };

inline constexpr std::array kCodings = {Coding::kZstd, Coding::kBrotli, Coding::kGzip};
inline constexpr std::array<std::string_view, kCodings.size()> kCodingNames = {"zstd", "br", "gzip"};

constexpr size_t index(Coding coding) { return static_cast<size_t>(coding); }
constexpr std::string_view name(Coding coding) { return kCodingNames[index(coding)]; }

/// Levels start at 1. Higher ones than these need many megabytes for each response, or are too slow for a
/// loop.
constexpr int highest_level(Coding coding) { return coding == Coding::kBrotli ? 6 : 9; }

/// How a body is compressed.
struct Method {
  Coding coding = Coding::kGzip;
  int level = 1;

  bool operator==(const Method&) const = default;
};

}  // namespace twostep::compression
