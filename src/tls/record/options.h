#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/time.h"
#include "crypto/aead.h"
#include "crypto/rsa.h"

namespace twostep::tls {

/// RFC 8446 §5.1.
inline constexpr size_t kMaxRecordPlaintext = 16384;

enum class Engine : uint8_t { kNative, kBoringSsl };

enum class SizingMode : uint8_t { kDynamic, kStepped, kFixed };

struct Sizing {
  SizingMode mode = SizingMode::kDynamic;
  size_t fixed_size = kMaxRecordPlaintext;
  std::vector<size_t> step_sizes = {1369, 4229};
  uint32_t records_per_step = 40;
  Duration idle_reset = std::chrono::seconds(1);
};

/// How established connections protect and size their records.
struct RecordOptions {
  Engine engine = Engine::kNative;
  Sizing sizing;
  /// By `crypto::Cipher`; null means the fastest.
  std::array<const crypto::Kernel*, 3> kernels{};
  const crypto::RsaKernel* rsa_kernel = nullptr;  // The same.
  /// Records sent under one key, if that should be fewer than the cipher allows.
  uint64_t records_per_key = UINT64_MAX;

  const crypto::Kernel& kernel(crypto::Cipher cipher) const {
    const crypto::Kernel* chosen = kernels[static_cast<size_t>(cipher)];
    return *(chosen != nullptr ? chosen : crypto::kernels(cipher).front());
  }

  /// BoringSSL has no packet layer, so in QUIC its engine is its AEADs.
  const crypto::Kernel& packet_kernel(crypto::Cipher cipher) const {
    return engine == Engine::kNative ? kernel(cipher) : *crypto::kernels(cipher).back();
  }

  /// Whoever chooses BoringSSL's engine wants none of our kernels, for signatures either.
  const crypto::RsaKernel& signing_kernel() const {
    if (engine != Engine::kNative) return *crypto::rsa_kernels().back();
    return *(rsa_kernel != nullptr ? rsa_kernel : crypto::rsa_kernels().front());
  }
};

}  // namespace twostep::tls
