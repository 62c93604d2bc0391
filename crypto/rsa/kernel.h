#pragma once

#include <cstddef>
#include <cstdint>

#include <openssl/base.h>

#include "crypto/cpu.h"
#include "crypto/rsa.h"

namespace twostep::crypto {

/// Of a prime. Numbers are 64-bit words, the least first.
inline constexpr size_t kMostPrimeWords = 32;

/// IFMA multiplies limbs of this many bits.
inline constexpr size_t kLimbBits = 52;

/// How many limbs hold a modulus of `words`, with the two spare bits that Montgomery's method needs to do
/// without subtractions. Each count is a multiple of four, and costs a kernel its own code.
constexpr size_t limbs_for(size_t words) {
  return words <= 12 ? 16 : words <= 16 ? 20 : words <= 25 ? 32 : 40;
}

/// One exponentiation. All of it is secret.
struct Power {
  uint64_t*
      value;  ///< The base, below the modulus. It becomes the power, for which the modulus may stand for 0.
  const uint64_t* exponent;
  const uint64_t* modulus;     ///< Odd.
  const uint64_t* r_squared;   ///< 2 to the power 2·kLimbBits·limbs_for(words), modulo that.
  uint64_t inverse;            ///< Of minus the modulus, modulo 2⁶⁴.
  const BN_MONT_CTX* context;  ///< The same in BoringSSL's form.
};

/// Exponentiations that run together. Their sizes are public.
struct Powers {
  const Power* each;
  size_t count;
  size_t words;
  size_t exponent_words;
};

struct RsaKernel {
  const char* name;
  CpuFeatures needs;
  size_t lanes;  ///< The most powers in one call, and at least 3.
  /// A failure shows as a wrong result.
  void (*raise)(const Powers& powers);
};

extern const RsaKernel kRsaBoringSsl;
#if defined(__x86_64__)
extern const RsaKernel kRsaAvx512Ifma;
#endif

/// Whether the kernel agrees with BoringSSL, in each of its shapes.
bool passes_self_test(const RsaKernel& kernel);

/// The kernel of this CPU that did not; null if there is none.
const RsaKernel* failed_rsa_kernel();

}  // namespace twostep::crypto
