// ChaCha20 on AVX2, 8 blocks at a time, stitched with the scalar Poly1305.
#ifdef __x86_64__

#include "crypto/catalog.h"
#include "crypto/chacha/chacha20_poly1305.h"
#include "crypto/simd/x86.h"

namespace twostep::crypto {

constinit const Kernel kChaChaAvx2 = ChaCha20Poly1305<Ymm, ScalarHash<3>>::kernel("avx2", cpu::kAvx2);

}  // namespace twostep::crypto

#endif
