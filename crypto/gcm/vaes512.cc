// AES-GCM on 512-bit VAES and VPCLMULQDQ, in batches of 32 blocks.
#ifdef __x86_64__

#include "crypto/catalog.h"
#include "crypto/gcm/gcm.h"
#include "crypto/simd/x86.h"

namespace twostep::crypto {

constexpr CpuFeatures kNeeds = cpu::kAes | cpu::kAvx2 | cpu::kVaes | cpu::kAvx512;
constinit const Kernel kAes128GcmVaes512 = Gcm<Zmm, 8, Cipher::kAes128Gcm>::kernel("vaes512", kNeeds);
constinit const Kernel kAes256GcmVaes512 = Gcm<Zmm, 8, Cipher::kAes256Gcm>::kernel("vaes512", kNeeds);

}  // namespace twostep::crypto

#endif
