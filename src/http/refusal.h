#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include <tl/expected.hpp>

#include "http/headers.h"

namespace twostep::http {

/// A copy of the start of a peer's line, which outlives the input.
class Excerpt {
 public:
  constexpr Excerpt() = default;
  explicit Excerpt(std::string_view line);
  explicit Excerpt(const Field& field);

  std::string_view text() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, 120> bytes_{};
  uint8_t size_ = 0;
};

/// Why a message cannot be passed on: the status that its sender would deserve, and a fixed phrase.
struct Refusal {
  uint16_t status = 400;
  std::string_view why;
  std::string_view limit = {};  // The key under `limits` that was exceeded, if one was.
  Excerpt line = {};            // The line at fault, if one is.

  /// The phrase and the line. It holds the peer's raw bytes, so it is fit only for a log field, which is
  /// escaped.
  std::string describe() const;
};

inline constexpr Refusal kHeadTooLarge{431, "the header fields are too large", "header_bytes"};
inline constexpr Refusal kTooManyFields{431, "there are too many header fields", "header_count"};

template <typename T>
using Parsed = tl::expected<T, Refusal>;

inline tl::unexpected<Refusal> refuse(std::string_view why, uint16_t status = 400) {
  return tl::unexpected(Refusal{status, why});
}

tl::unexpected<Refusal> refuse_line(std::string_view why, std::string_view line, uint16_t status = 400);
tl::unexpected<Refusal> refuse_field(std::string_view why, const Field& field, uint16_t status = 400);

}  // namespace twostep::http
