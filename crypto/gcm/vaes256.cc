// AES-GCM on 256-bit VAES and VPCLMULQDQ, in batches of 16 blocks.
#ifdef __x86_64__

#include "crypto/catalog.h"
#include "crypto/gcm/gcm.h"
#include "crypto/simd/x86.h"

namespace twostep::crypto {

constexpr CpuFeatures kNeeds = cpu::kAes | cpu::kAvx2 | cpu::kVaes;
constinit const Kernel kAes128GcmVaes256 = Gcm<Ymm, 8, Cipher::kAes128Gcm>::kernel("vaes256", kNeeds);
constinit const Kernel kAes256GcmVaes256 = Gcm<Ymm, 8, Cipher::kAes256Gcm>::kernel("vaes256", kNeeds);

}  // namespace twostep::crypto

#endif
