// RSA's exponentiations on AVX-512 IFMA, in radix 2⁵².
#ifdef __x86_64__

#include "crypto/rsa/exponentiation.h"
#include "crypto/simd/x86.h"

namespace twostep::crypto {

constinit const RsaKernel kRsaAvx512Ifma =
    VectorRsa<Zmm>::kernel("avx512ifma", cpu::kAvx2 | cpu::kAvx512 | cpu::kIfma);

}  // namespace twostep::crypto

#endif
