// AES-GCM on AES-NI and PCLMULQDQ, in batches of 8 blocks.
#ifdef __x86_64__

#include "crypto/catalog.h"
#include "crypto/gcm/gcm.h"
#include "crypto/simd/x86.h"

namespace twostep::crypto {

constexpr CpuFeatures kNeeds = cpu::kAes | cpu::kAvx2;
constinit const Kernel kAes128GcmAesni = Gcm<Xmm, 8, Cipher::kAes128Gcm>::kernel("aesni", kNeeds);
constinit const Kernel kAes256GcmAesni = Gcm<Xmm, 8, Cipher::kAes256Gcm>::kernel("aesni", kNeeds);

}  // namespace twostep::crypto

#endif
