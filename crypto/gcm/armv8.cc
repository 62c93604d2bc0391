// AES-GCM on ARM64's AES and PMULL, in batches of 8 blocks.
#ifdef __aarch64__

#include "crypto/catalog.h"
#include "crypto/gcm/gcm.h"
#include "crypto/simd/arm.h"

namespace twostep::crypto {

constexpr CpuFeatures kNeeds = cpu::kAes | cpu::kNeon;
constinit const Kernel kAes128GcmArmv8 = Gcm<Neon, 8, Cipher::kAes128Gcm>::kernel("armv8", kNeeds);
constinit const Kernel kAes256GcmArmv8 = Gcm<Neon, 8, Cipher::kAes256Gcm>::kernel("armv8", kNeeds);

}  // namespace twostep::crypto

#endif
