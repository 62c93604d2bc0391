#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "crypto/aead.h"

namespace twostep::crypto {

inline constexpr size_t kSampleSize = 16;

/// The ciphertext that a packet's mask is made from (RFC 9001 §5.4.2).
using Sample = std::span<const uint8_t, kSampleSize>;

/// One byte for a header's flags, and four for its packet number.
using Mask = std::array<uint8_t, 5>;

/// A key for QUIC's header protection (RFC 9001 §5.4), expanded for one kernel and wiped on destruction.
/// A key of the wrong size aborts the program.
class HeaderKey {
 public:
  HeaderKey(const Kernel& kernel, std::span<const uint8_t> key);
  ~HeaderKey();
  HeaderKey(const HeaderKey&) = delete;
  HeaderKey& operator=(const HeaderKey&) = delete;

  Mask mask(Sample sample) const;

  /// One mask for each of `samples`, which point at kSampleSize bytes outside `masks`. Too few `masks`
  /// abort the program, and spare ones are left alone.
  void mask(std::span<const uint8_t* const> samples, std::span<Mask> masks) const;

  /// The room that a kernel has: AES-256's 15 round keys, and what alignment would otherwise waste.
  static constexpr size_t kStateSize = 248;

 private:
  alignas(16) std::byte state_[kStateSize];
  const Kernel* kernel_;
};

}  // namespace twostep::crypto
