// ChaCha20 on NEON, 4 blocks at a time, stitched with the scalar Poly1305.
#ifdef __aarch64__

#include "crypto/catalog.h"
#include "crypto/chacha/chacha20_poly1305.h"
#include "crypto/simd/arm.h"

namespace twostep::crypto {

constinit const Kernel kChaChaNeon = ChaCha20Poly1305<Neon, ScalarHash<2>>::kernel("neon", cpu::kNeon);

}  // namespace twostep::crypto

#endif
