// ChaCha20 on AVX-512, 16 blocks at a time, and Poly1305 in radix 2²⁶.
#ifdef __x86_64__

#include "crypto/catalog.h"
#include "crypto/chacha/chacha20_poly1305.h"
#include "crypto/chacha/vector_hash.h"
#include "crypto/simd/x86.h"

namespace twostep::crypto {

constinit const Kernel kChaChaAvx512 =
    ChaCha20Poly1305<Zmm, VectorHash<Radix26<Zmm>>>::kernel("avx512", cpu::kAvx2 | cpu::kAvx512);

}  // namespace twostep::crypto

#endif
