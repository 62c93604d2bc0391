// BoringSSL's constant-time exponentiation as a kernel. It serves keys of three primes, which BoringSSL
// lacks.

#include <algorithm>

#include "crypto/rsa/kernel.h"
#include "crypto/rsa/number.h"

namespace twostep::crypto {
namespace {

void raise_in_turn(const Powers& powers) {
  const bssl::UniquePtr<BN_CTX> scratch(BN_CTX_new());
  for (const Power& power : std::span(powers.each, powers.count)) {
    const auto base = to_bignum({power.value, powers.words});
    const auto exponent = to_bignum({power.exponent, powers.exponent_words});
    const auto modulus = to_bignum({power.modulus, powers.words});
    const bssl::UniquePtr<BIGNUM> result(BN_new());
    if (scratch && base && exponent && modulus && result &&
        BN_mod_exp_mont_consttime(result.get(), base.get(), exponent.get(), modulus.get(), scratch.get(),
                                  power.context)) {
      std::ranges::copy(to_natural(result.get(), powers.words), power.value);
    }
  }
}

}  // namespace

constinit const RsaKernel kRsaBoringSsl = {"boringssl", 0, 3, raise_in_turn};

}  // namespace twostep::crypto
